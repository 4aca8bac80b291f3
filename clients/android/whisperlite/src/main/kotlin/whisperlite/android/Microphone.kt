package whisperlite.android

import android.annotation.SuppressLint
import android.media.AudioFormat
import android.media.AudioRecord
import android.media.MediaRecorder
import java.io.Closeable
import java.io.IOException
import java.util.concurrent.ArrayBlockingQueue
import java.util.concurrent.TimeUnit
import kotlin.concurrent.thread
import whisperlite.SAMPLE_RATE

private const val BLOCK = SAMPLE_RATE / 4
private const val MOST_BLOCKS = 4 * 120

/**
 * Records until it is closed, on a thread of its own, so that nothing is lost while the model
 * works. The app must hold the permission RECORD_AUDIO.
 */
@SuppressLint("MissingPermission")
class Microphone : Closeable {
    private val blocks = ArrayBlockingQueue<FloatArray>(MOST_BLOCKS)
    @Volatile private var isClosed = false
    @Volatile private var failure: Exception? = null

    private val reader = thread(name = "microphone") {
        var record: AudioRecord? = null
        try {
            record = AudioRecord(
                MediaRecorder.AudioSource.VOICE_RECOGNITION,
                SAMPLE_RATE,
                AudioFormat.CHANNEL_IN_MONO,
                AudioFormat.ENCODING_PCM_FLOAT,
                4 * BLOCK * Float.SIZE_BYTES,
            )
            record.startRecording()
            while (!isClosed) {
                val block = FloatArray(BLOCK)
                val count = record.read(block, 0, BLOCK, AudioRecord.READ_BLOCKING)
                check(count > 0) { "it gave the error $count" }
                check(blocks.offer(block.copyOf(count))) { "the model is two minutes behind it" }
            }
        } catch (error: RuntimeException) {
            failure = error
        } finally {
            record?.release()
        }
    }

    /**
     * Waits for samples, and returns all that have arrived. After the last, it returns null.
     *
     * @throws IOException after the last samples, if the recording stopped by itself.
     */
    fun read(): FloatArray? {
        while (reader.isAlive || blocks.isNotEmpty()) {
            val arrived = mutableListOf(blocks.poll(100, TimeUnit.MILLISECONDS) ?: continue)
            blocks.drainTo(arrived)
            return arrived.reduce { all, block -> all + block }
        }
        failure?.let { throw IOException("the microphone stopped: ${it.message}", it) }
        return null
    }

    /** Any thread may call it. What was recorded can still be read. */
    override fun close() {
        isClosed = true
    }
}
