import subprocess
import sys

LOAD_BESIDE_A_THREAD = """
import os, sys, threading, whisperlite
from ai_edge_litert.interpreter import Interpreter

def allocate_and_let_a_thread_write(self, allocate=Interpreter.allocate_tensors):
    allocate(self)
    thread = threading.Thread(target=os.write, args=(2, b"ERROR: from another thread\\n"))
    thread.start()
    thread.join()

Interpreter.allocate_tensors = allocate_and_let_a_thread_write
threading.Thread(target=threading.Event().wait, daemon=True).start()
whisperlite.load(sys.argv[1])
"""


def test_a_load_drops_the_interpreters_banner_and_keeps_other_threads_output(bundle):
    command = [sys.executable, "-c", LOAD_BESIDE_A_THREAD, bundle()]
    log = subprocess.run(command, capture_output=True, check=True).stderr
    assert set(log.splitlines()) == {b"ERROR: from another thread"}
