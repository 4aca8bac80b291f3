package whisperlite.android

import android.content.res.AssetManager
import java.io.FileInputStream
import java.nio.channels.FileChannel
import whisperlite.Transcriber

/** Maps a model that the app stores uncompressed: `androidResources { noCompress += "tflite" }`. */
@JvmOverloads
fun AssetManager.openTranscriber(name: String, threads: Int = Transcriber.THREADS): Transcriber =
    openFd(name).use { asset ->
        val model = FileInputStream(asset.fileDescriptor).channel
            .map(FileChannel.MapMode.READ_ONLY, asset.startOffset, asset.length)
        Transcriber(model, threads)
    }
