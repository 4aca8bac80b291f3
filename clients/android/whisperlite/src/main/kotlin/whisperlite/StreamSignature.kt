package whisperlite

import java.io.Closeable
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.util.concurrent.CancellationException
import org.tensorflow.lite.Interpreter

/** The model's `serving_stream`, which docs/one-file.md describes. Only this file uses LiteRT. */
internal class StreamSignature(model: ByteBuffer, threads: Int) : Closeable {
    /** Whoever makes calls, so that cancelling one caller stops no other's call. */
    class Caller {
        @Volatile var isCancelled = false
    }

    private val interpreter = open(model, threads)
    val stateSize = interpreter.getInputTensorFromSignature("state", KEY).numElements()

    private val turn = Any() // is held for a whole call
    private val flag = Any() // guards the next two, and the interpreter's own flag
    private var running: Caller? = null
    private var isClosed = false

    /** Fills the arrays of `outputs`. */
    fun run(caller: Caller, inputs: Map<String, Any>, outputs: Map<String, Any>) = synchronized(turn) {
        synchronized(flag) {
            if (caller.isCancelled || isClosed) throw cancellation()
            interpreter.setCancelled(false)
            running = caller
        }
        try {
            interpreter.runSignature(inputs, outputs, KEY)
        } catch (error: RuntimeException) {
            throw if (caller.isCancelled) cancellation() else error
        } finally {
            synchronized(flag) { running = null }
        }
    }

    fun cancel(caller: Caller) = synchronized(flag) {
        caller.isCancelled = true
        if (running === caller) interpreter.setCancelled(true)
    }

    override fun close() {
        synchronized(flag) {
            if (isClosed) return
            isClosed = true
            running?.let(::cancel)
        }
        synchronized(turn) { interpreter.close() }
    }

    private companion object {
        const val KEY = "serving_stream"

        fun open(model: ByteBuffer, threads: Int): Interpreter {
            require(threads >= 1) { "the number of threads must be at least 1" }
            // LiteRT reads a buffer's whole capacity, whatever its position and limit.
            val part = model.slice()
            val bytes = if (part.isDirect) part else ByteBuffer.allocateDirect(part.capacity()).put(part)
            val options = Interpreter.Options().setNumThreads(threads).setCancellable(true)
            val interpreter = Interpreter(bytes.order(ByteOrder.nativeOrder()), options)
            if (KEY in interpreter.signatureKeys) return interpreter
            interpreter.close()
            throw IllegalArgumentException(
                "the model has no $KEY signature; export it with --single-file --input audio",
            )
        }
    }
}

internal fun cancellation() = CancellationException("the recording was cancelled, or its model closed")
