package whisperlite.sample

import android.Manifest
import android.app.Activity
import android.content.Intent
import android.content.pm.PackageManager
import android.net.Uri
import android.os.Bundle
import android.widget.Button
import android.widget.LinearLayout
import android.widget.ScrollView
import android.widget.TextView
import java.util.Locale
import java.util.concurrent.CancellationException
import java.util.concurrent.Executors
import whisperlite.Listener
import whisperlite.Options
import whisperlite.Recording
import whisperlite.Segment
import whisperlite.android.AudioFile
import whisperlite.android.Microphone
import whisperlite.android.openTranscriber

private const val REQUEST = 1

/** Dictates in the phone's language, or transcribes a file, with the model in its assets. */
class MainActivity : Activity() {
    private val worker = Executors.newSingleThreadExecutor()
    private val model = lazy {
        val name = assets.list("")?.firstOrNull { it.endsWith(".tflite") }
        assets.openTranscriber(checkNotNull(name) { "put a model in sample/src/main/assets" })
    }
    @Volatile private var recording: Recording? = null
    private var microphone: Microphone? = null

    private val status by lazy { TextView(this) }
    private val transcript by lazy { TextView(this).apply { setTextIsSelectable(true) } }
    private val dictate by lazy { button("Dictate") { requestPermissions(arrayOf(Manifest.permission.RECORD_AUDIO), REQUEST) } }
    private val open by lazy { button("Transcribe a file") { chooseFile() } }
    private val stop by lazy { button("Stop") { microphone?.close() ?: recording?.cancel() } }

    override fun onCreate(saved: Bundle?) {
        super.onCreate(saved)
        val page = LinearLayout(this)
        page.orientation = LinearLayout.VERTICAL
        page.fitsSystemWindows = true
        listOf(dictate, open, stop, status, ScrollView(this).apply { addView(transcript) }).forEach { page.addView(it) }
        setContentView(page)
        showBusy(false)
    }

    override fun onStop() {
        microphone?.close() // Android gives an app in the background only silence
        super.onStop()
    }

    override fun onDestroy() {
        recording?.cancel()
        worker.execute { if (model.isInitialized()) model.value.close() }
        worker.shutdown()
        super.onDestroy()
    }

    override fun onRequestPermissionsResult(request: Int, permissions: Array<out String>, results: IntArray) {
        if (results.firstOrNull() == PackageManager.PERMISSION_GRANTED) {
            dictate(Microphone().also { microphone = it })
        } else {
            status.text = "Dictation needs the microphone."
        }
    }

    override fun onActivityResult(request: Int, result: Int, data: Intent?) {
        data?.data?.let(::transcribe)
    }

    private fun chooseFile() {
        val intent = Intent(Intent.ACTION_OPEN_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE)
        startActivityForResult(intent.setType("audio/*"), REQUEST)
    }

    private fun dictate(microphone: Microphone) = work {
        val recording = start(Options(Locale.getDefault().toLanguageTag(), live = true), ::show)
        try {
            while (true) {
                recording.feed(microphone.read() ?: break)
                showStatus(recording.tentative())
            }
        } finally {
            recording.finish() // so a failing microphone loses no words
        }
    }

    private fun transcribe(uri: Uri) = work {
        AudioFile(this, uri).use { file ->
            val listener = object : Listener {
                override fun onSegment(segment: Segment) = show(segment)

                override fun onProgress(seconds: Double) =
                    showStatus("${seconds.toInt()} of ${file.seconds?.toInt() ?: "?"} s")
            }
            val recording = start(Options(), listener)
            file.read(recording::feed)
            recording.finish()
        }
    }

    private fun start(options: Options, listener: Listener) =
        model.value.start(options, listener).also { recording = it }

    private fun work(job: () -> Unit) {
        showBusy(true)
        status.text = "Working…"
        worker.execute {
            val outcome = when (val error = runCatching(job).exceptionOrNull()) {
                null -> ""
                is CancellationException -> "Stopped."
                else -> "Failed: ${error.message}"
            }
            runOnUiThread {
                microphone?.close()
                microphone = null
                status.text = outcome
                showBusy(false)
            }
        }
    }

    private fun show(segment: Segment) = runOnUiThread {
        val text = if (segment.missed) "(speech that gave no text)" else segment.text.trim()
        transcript.append("[${segment.start.toInt()} s] $text\n")
    }

    private fun showStatus(text: String) = runOnUiThread { status.text = text }

    private fun showBusy(busy: Boolean) {
        dictate.isEnabled = !busy
        open.isEnabled = !busy
        stop.isEnabled = busy
        status.keepScreenOn = busy
    }

    private fun button(label: String, action: () -> Unit) = Button(this).apply {
        text = label
        setOnClickListener { action() }
    }
}
