package whisperlite

import java.io.Closeable
import java.io.File
import java.io.FileInputStream
import java.nio.ByteBuffer
import java.nio.channels.FileChannel

/** Samples are mono, at this rate, from -1 to 1. */
const val SAMPLE_RATE = 16_000

/**
 * A stretch of speech, with its times in seconds from the start of the recording.
 *
 * @property text keeps its leading space, so that segments join as they are.
 * @property language is a code such as "de".
 * @property missed says that there was speech here that gave no text.
 */
data class Segment(
    val start: Double,
    val end: Double,
    val text: String,
    val language: String,
    val missed: Boolean = false,
)

/**
 * @property language is a code or a locale, such as "de" or "zh-TW". Null detects it.
 * @property translate gives English text.
 * @property live gives each sentence as the speaker pauses, for a microphone.
 */
data class Options @JvmOverloads constructor(
    val language: String? = null,
    val translate: Boolean = false,
    val live: Boolean = false,
)

/** It is called on the thread that feeds the recording. */
fun interface Listener {
    fun onSegment(segment: Segment)

    /** Gets the seconds of the recording that are done, in steps of up to 30. */
    fun onProgress(seconds: Double) {}
}

/**
 * Speech to text with a model from `whisperlite export --single-file --input audio`.
 *
 * Its calls block, so make them off the main thread. Several recordings may share it, and take
 * turns. A direct or mapped buffer is used in place, and must not change. Any other is copied.
 *
 * @throws IllegalArgumentException if the bytes are not such a model.
 */
class Transcriber @JvmOverloads constructor(model: ByteBuffer, threads: Int = THREADS) : Closeable {
    @JvmOverloads
    constructor(file: File, threads: Int = THREADS) : this(map(file), threads)

    private val signature = StreamSignature(model, threads)

    /** Returns the segments of a whole recording. For progress or cancelling, use [start]. */
    @JvmOverloads
    fun transcribe(samples: FloatArray, options: Options = Options()): List<Segment> {
        val segments = mutableListOf<Segment>()
        val recording = start(options) { segments += it }
        recording.feed(samples)
        recording.finish()
        return segments
    }

    /**
     * Starts a recording whose samples arrive in parts.
     *
     * @throws IllegalArgumentException if the model does not know the language.
     */
    @JvmOverloads
    fun start(options: Options = Options(), listener: Listener) = Recording(signature, options, listener)

    /** Cancels the recordings, and frees the model. Any thread may call it. */
    override fun close() = signature.close()

    companion object {
        /** The default. More threads would wait for a phone's slow cores. */
        val THREADS = minOf(4, Runtime.getRuntime().availableProcessors())

        private fun map(file: File): ByteBuffer =
            FileInputStream(file).channel.use { it.map(FileChannel.MapMode.READ_ONLY, 0, it.size()) }
    }
}
