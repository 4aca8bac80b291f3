package whisperlite

import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.charset.CodingErrorAction

private const val WINDOW = 30 * SAMPLE_RATE
private const val CODE = 4 // integers in a language's tensor

/**
 * One recording, of any length, in constant memory. Unless it is live, its text does not depend on
 * the sizes of the parts. One thread at a time may feed it, and any may cancel it.
 */
class Recording internal constructor(
    private val signature: StreamSignature,
    private val options: Options,
    private val listener: Listener,
) {
    /** The values of the input `ended`, in order. */
    private enum class Ending { GOES_ON, ENDED, TENTATIVE }

    private class Result(stateSize: Int) {
        val text = IntArray(4096)
        val segments = Array(224) { IntArray(3) }
        val segmentCount = IntArray(1)
        val missed = IntArray(2)
        val language = IntArray(CODE)
        val used = IntArray(1)
        val needed = IntArray(1)
        val state = FloatArray(stateSize)
    }

    private val caller = StreamSignature.Caller()
    private val window = FloatArray(WINDOW)
    private val pending = FloatArray(WINDOW + 1) // one more shows the model that the window is full
    private var count = 0
    private var needed = 1
    private var offset = 0L
    private var state = FloatArray(signature.stateSize)
    private var isFinished = false
    private val language = options.language?.ifEmpty { null }?.let(::languageInput) ?: IntArray(CODE)

    /** Adds samples, and gives the listener the segments that they complete. */
    fun feed(samples: FloatArray) {
        checkOpen()
        require(samples.all { it.isFinite() }) { "a sample is not a finite number" }
        var fed = 0
        while (fed < samples.size) {
            val part = minOf(samples.size - fed, pending.size - count)
            samples.copyInto(pending, count, fed, fed + part)
            count += part
            fed += part
            while (count > 0 && count >= needed) step(Ending.GOES_ON)
        }
    }

    /** Returns the text of what was fed after the last segment. It may still change. */
    fun tentative(): String {
        checkOpen()
        return decode(call(Ending.TENTATIVE).text)
    }

    /** Gives the listener the remaining segments. */
    fun finish() {
        checkOpen()
        isFinished = true
        while (count > 0) step(Ending.ENDED)
    }

    /** Makes the call that is running, and any later one, throw `CancellationException`. */
    fun cancel() = signature.cancel(caller)

    private fun checkOpen() {
        if (caller.isCancelled) throw cancellation()
        check(!isFinished) { "the recording is finished; start another" }
    }

    /** Drops the pending samples that the model uses, and reports what they gave. */
    private fun step(ending: Ending) {
        val result = call(ending)
        val origin = offset
        val used = result.used[0]
        needed = result.needed[0]
        check(used > 0 || (ending == Ending.GOES_ON && needed > count)) { "the model uses no audio" }
        pending.copyInto(pending, 0, used, count)
        count -= used
        offset += used
        state = result.state

        fun seconds(sample: Int) = (origin + sample).toDouble() / SAMPLE_RATE
        val spoken = decode(result.language)
        var first = 0
        for ((start, end, last) in result.segments.take(result.segmentCount[0])) {
            val text = decode(result.text.copyOfRange(first, last))
            listener.onSegment(Segment(seconds(start), seconds(end), text, spoken))
            first = last
        }
        val (start, end) = result.missed
        if (start < end) listener.onSegment(Segment(seconds(start), seconds(end), "", spoken, true))
        if (used > 0) listener.onProgress(seconds(used))
    }

    private fun call(ending: Ending, language: IntArray = this.language): Result {
        val heard = minOf(count, WINDOW)
        pending.copyInto(window, 0, 0, heard).fill(0f, heard, WINDOW)
        val result = Result(state.size)
        val inputs = mapOf<String, Any>(
            "audio" to arrayOf(window),
            "length" to intArrayOf(count),
            "ended" to intArrayOf(ending.ordinal),
            "live" to intArrayOf(if (options.live) 1 else 0),
            "language" to arrayOf(language),
            "task" to intArrayOf(if (options.translate) 1 else 0),
            "state" to arrayOf(state),
        )
        val outputs = mapOf<String, Any>(
            "text" to arrayOf(result.text),
            "segments" to arrayOf(result.segments),
            "segment_count" to result.segmentCount,
            "missed" to arrayOf(result.missed),
            "detected_language" to arrayOf(result.language),
            "used" to result.used,
            "needed" to result.needed,
            "next_state" to arrayOf(result.state),
        )
        signature.run(caller, inputs, outputs)
        return result
    }

    /**
     * Without audio, the model gives back the code of the language asked for. For one that it does
     * not know, it gives what it gives for none: nothing, or the language it was exported with.
     */
    private fun languageInput(locale: String): IntArray {
        fun answer(input: IntArray) = decode(call(Ending.GOES_ON, input).language)

        val bytes = ByteBuffer.wrap(locale.toByteArray().copyOf(4 * CODE)).order(ByteOrder.LITTLE_ENDIAN)
        val whole = IntArray(CODE) { bytes.getInt() }
        val code = locale.split('-', '_', '.')[0].lowercase()
        val usual = answer(IntArray(CODE))
        if (answer(whole) != usual || (code.isNotEmpty() && code == usual)) return whole
        // A stored model may take only a letter in each integer.
        val letters = IntArray(CODE) { code.getOrNull(it)?.code ?: 0 }
        require(answer(letters) != usual) { "the model does not know the language \"$locale\"" }
        return letters
    }
}

/** The text of UTF-8 bytes that are padded with zeros, less any unfinished character. */
private fun decode(numbers: IntArray): String {
    val bytes = numbers.takeWhile { it != 0 }.map { it.toByte() }.toByteArray()
    val decoder = Charsets.UTF_8.newDecoder().onMalformedInput(CodingErrorAction.IGNORE)
    return decoder.decode(ByteBuffer.wrap(bytes)).toString()
}
