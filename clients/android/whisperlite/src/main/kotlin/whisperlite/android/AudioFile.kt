package whisperlite.android

import android.content.Context
import android.media.AudioFormat
import android.media.MediaCodec
import android.media.MediaExtractor
import android.media.MediaFormat
import android.net.Uri
import java.io.Closeable
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.ByteOrder
import whisperlite.Resampler

private const val WAIT = 10_000L // microseconds

/** The first audio track of any file that the phone can play. */
class AudioFile(context: Context, uri: Uri) : Closeable {
    private val extractor = MediaExtractor().apply { setDataSource(context, uri, null) }
    private val track = (0 until extractor.trackCount).firstOrNull { extractor.getTrackFormat(it).isAudio }
        ?: run {
            extractor.release()
            throw IOException("the file has no audio")
        }
    private val format = extractor.getTrackFormat(track)

    /** Its length, if the file states it. */
    val seconds: Double? =
        if (format.containsKey(MediaFormat.KEY_DURATION)) format.getLong(MediaFormat.KEY_DURATION) / 1e6 else null

    /** Decodes it once, a part at a time, into the samples that `Recording.feed` takes. */
    fun read(onSamples: (FloatArray) -> Unit) {
        extractor.selectTrack(track)
        val codec = MediaCodec.createDecoderByType(format.getString(MediaFormat.KEY_MIME)!!)
        try {
            codec.configure(format, null, null, 0)
            codec.start()
            decode(codec, onSamples)
        } finally {
            codec.release()
        }
    }

    override fun close() = extractor.release()

    private fun decode(codec: MediaCodec, onSamples: (FloatArray) -> Unit) {
        val info = MediaCodec.BufferInfo()
        var hasInput = true
        var resampler: Resampler? = null
        while (true) {
            while (hasInput) {
                val free = codec.dequeueInputBuffer(0)
                if (free < 0) break
                val size = extractor.readSampleData(codec.getInputBuffer(free)!!, 0)
                hasInput = size >= 0
                val flags = if (hasInput) 0 else MediaCodec.BUFFER_FLAG_END_OF_STREAM
                codec.queueInputBuffer(free, 0, maxOf(size, 0), maxOf(extractor.sampleTime, 0), flags)
                extractor.advance()
            }
            val index = codec.dequeueOutputBuffer(info, WAIT)
            if (index == MediaCodec.INFO_OUTPUT_FORMAT_CHANGED) {
                resampler?.let { onSamples(it.finish()) }
                resampler = null
            }
            if (index < 0) continue
            if (info.size > 0) {
                // The decoder's rate may differ from the track's, as with HE-AAC.
                val output = codec.getOutputFormat(index)
                resampler = resampler ?: Resampler(
                    output.getInteger(MediaFormat.KEY_SAMPLE_RATE),
                    output.getInteger(MediaFormat.KEY_CHANNEL_COUNT),
                )
                onSamples(resampler.feed(samplesOf(codec.getOutputBuffer(index)!!, output)))
            }
            codec.releaseOutputBuffer(index, false)
            if (info.flags and MediaCodec.BUFFER_FLAG_END_OF_STREAM != 0) break
        }
        resampler?.let { onSamples(it.finish()) }
    }
}

private val MediaFormat.isAudio get() = getString(MediaFormat.KEY_MIME).orEmpty().startsWith("audio/")

private fun samplesOf(buffer: ByteBuffer, format: MediaFormat): FloatArray {
    val bytes = buffer.order(ByteOrder.nativeOrder())
    val key = MediaFormat.KEY_PCM_ENCODING
    return when (if (format.containsKey(key)) format.getInteger(key) else AudioFormat.ENCODING_PCM_16BIT) {
        AudioFormat.ENCODING_PCM_16BIT -> FloatArray(bytes.remaining() / 2) { bytes.getShort() / 32768f }
        AudioFormat.ENCODING_PCM_FLOAT -> FloatArray(bytes.remaining() / 4) { bytes.getFloat() }
        else -> throw IOException("the file's samples are neither 16-bit nor float; convert it")
    }
}
