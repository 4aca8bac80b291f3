"""Uses a one-file model as the Android apps do, with nothing but tflite-runtime and NumPy."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
from tflite_runtime.interpreter import Interpreter, OpResolverType

model, vocabulary, audio, xnnpack = sys.argv[1:]
data = Path(vocabulary).read_bytes()
assert struct.unpack_from("<3i", data) == (0x5553454E, 80, 201)
filters = np.frombuffer(data, "<f4", 80 * 201, 12).reshape(80, 201)
(eot,), offset, pieces = struct.unpack_from("<i", data, 64332), 64336, []
for _ in range(eot):
    (length,) = struct.unpack_from("<i", data, offset)
    pieces.append(data[offset + 4 : offset + 4 + length])
    offset += 4 + length

# The apps' front end: frames are not centred, and the power is doubled.
samples = np.load(audio)
recorded = len(samples) // 160
samples = np.pad(samples, (0, 480400 - len(samples)))
frames = np.stack([samples[i * 160 : i * 160 + 400] for i in range(3000)]) * np.hanning(401)[:-1]
mel = np.log10(np.maximum(filters @ (2 * np.abs(np.fft.rfft(frames)) ** 2).T, 1e-10))
mel[:, recorded:] = -8  # as whisperIME fills it
features = ((np.maximum(mel, mel.max() - 8) + 4) / 4)[None].astype(np.float32)

resolver = (
    OpResolverType.AUTO if xnnpack == "on" else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
)
interpreter = Interpreter(model, num_threads=2, experimental_op_resolver_type=resolver)
interpreter.allocate_tensors()
(first,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
interpreter.set_tensor(first["index"], features)
interpreter.invoke()
outputs = {"subgraph 0": interpreter.get_tensor(result["index"])}
for name in interpreter.get_signature_list().keys() - {"serving_default"}:
    language = {"lang_token": np.array(50261, np.int32)} if name.endswith("lang") else {}
    outputs[name] = interpreter.get_signature_runner(name)(input_features=features, **language)[
        "sequences"
    ]

report = {}
for name, sequences in outputs.items():
    assert (sequences.shape, sequences.dtype) == (tuple(result["shape"]), np.int32)
    ids = sequences[0].tolist()
    end = ids.index(eot)
    text = b"".join(pieces[i] for i in ids[:end] if i < eot).decode()
    report[name] = {
        "prompt": ids[:4],
        "text": text,
        "padding": sorted(set(ids[end:])),
        "length": len(ids),
    }
print(json.dumps(report))
