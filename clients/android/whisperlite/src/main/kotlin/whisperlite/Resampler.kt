package whisperlite

import kotlin.math.PI
import kotlin.math.abs
import kotlin.math.ceil
import kotlin.math.cos
import kotlin.math.sin

/** Turns interleaved samples at `rate` into the mono ones that a [Recording] takes, in parts. */
class Resampler(private val rate: Int, private val channels: Int = 1) {
    init {
        require(rate > 0 && channels > 0) { "the rate and the number of channels must be positive" }
    }

    private val band = minOf(1.0, SAMPLE_RATE.toDouble() / rate) // the share of it that is kept
    private val reach = ceil(LOBES / band).toInt()
    private val kernel = FloatArray(reach * STEPS + 1) { // a sinc in a Hann window
        val angle = PI * it / STEPS
        val sinc = if (it == 0) band else sin(angle * band) / angle
        (sinc * (1 + cos(angle / reach)) / 2).toFloat()
    }
    private var held = FloatArray(reach)
    private var position = reach.toLong() * SAMPLE_RATE // of the next output in `held`, in 16000ths

    /** Takes whole frames. The last few wait for those that follow, or for [finish]. */
    fun feed(samples: FloatArray): FloatArray {
        held += FloatArray(samples.size / channels) { frame ->
            var sum = 0f
            for (channel in 0 until channels) sum += samples[frame * channels + channel]
            sum / channels
        }
        val span = maxOf(0, (held.size - reach).toLong() * SAMPLE_RATE - position)
        val result = FloatArray(((span + rate - 1) / rate).toInt()) { valueAt(position + it.toLong() * rate) }
        position += result.size.toLong() * rate
        val passed = (position / SAMPLE_RATE - reach).toInt()
        held = held.copyOfRange(passed, held.size)
        position -= passed.toLong() * SAMPLE_RATE
        return result
    }

    fun finish() = feed(FloatArray(reach * channels))

    private fun valueAt(place: Long): Float {
        val whole = (place / SAMPLE_RATE).toInt()
        val fraction = (place % SAMPLE_RATE * STEPS / SAMPLE_RATE).toInt()
        var sum = 0f
        for (i in 1 - reach..reach) sum += held[whole + i] * kernel[abs(i * STEPS - fraction)]
        return sum
    }

    private companion object {
        const val LOBES = 16 // on each side, as in FFmpeg's default filter
        const val STEPS = 256 // of the kernel between two samples
    }
}
