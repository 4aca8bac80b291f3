import logging
import threading
from functools import partial

import pytest

from whisperlite.cli.parallel import run_in_order


def test_later_tasks_run_meanwhile_but_speak_afterwards(caplog):
    said, begun, last_allowed = [], [], threading.Event()

    def task(number, emit):
        begun.append(number)
        if number == 0:
            assert last_allowed.wait(30)
            said.append(max(begun))
        logging.getLogger("whisperlite").warning("%s", number)
        emit(partial(said.append, number))
        if number == 7:
            last_allowed.set()

    run_in_order((partial(task, number) for number in range(20)), 2, threading.Event())
    assert said == [7, *range(20)]
    assert caplog.messages == [str(number) for number in range(20)]


def test_an_error_comes_in_its_turn_and_cancels_the_rest():
    said, cancel = [], threading.Event()

    def fail(emit):
        raise KeyError

    tasks = [lambda emit: emit(partial(said.append, 1)), fail, lambda emit: cancel.wait(30)]
    with pytest.raises(KeyError):
        run_in_order(tasks, 3, cancel)
    assert (said, cancel.is_set()) == ([1], True)
