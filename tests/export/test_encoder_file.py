"""encoder.tflite, whose signatures share one subgraph."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from support import TINY
from whisperlite.bundle import read_manifest
from whisperlite.bundle.contents import read_contents
from whisperlite.engine.interpreter import GraphFile
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.graph import flatbuffer
from whisperlite_export.whisper.encoder import encoder_graphs
from whisperlite_export.whisper.layers import Layers


def test_each_weight_has_one_op_so_it_is_packed_once(bundle):
    dense_layers = 4 * 6 + 1  # and the second convolution
    assert read_contents(bundle() / "encoder.tflite").ops["FULLY_CONNECTED"] == dense_layers


def test_an_app_may_call_the_signatures_in_any_order(bundle):
    interpreter = Interpreter(str(bundle() / "encoder.tflite"))
    encode, stock, table = map(
        interpreter.get_signature_runner, ("encode", "serving_default", "positions")
    )
    features = np.random.default_rng(0).random((1, 80, 3000), np.float32)

    def elastic(rows):
        return encode(
            input_features=features[..., : 2 * rows].copy(),
            row_positions=table()["positions"][:rows],
            audio_bias=np.zeros(rows, np.float32),
        )["hidden"]

    short, whole = elastic(100), stock(input_features=features)["hidden"]
    np.testing.assert_array_equal(elastic(100), short)
    np.testing.assert_array_equal(stock(input_features=features)["hidden"], whole)
    np.testing.assert_array_equal(elastic(1500), whole)


def test_xnnpack_takes_all_of_the_encoder(bundle, tmp_path):
    (call,) = encoder_graphs(Layers(Checkpoint(TINY), read_manifest(bundle())))[0].ops
    flatbuffer.write(tmp_path / "shared.tflite", [call.options["thenSubgraphIndex"]])
    assert GraphFile(tmp_path / "shared.tflite", 1).undelegated_ops() == []
