// Uses the Kotlin library as an app would. test_kotlin.py fills the folder, and judges the lines.
import java.io.File
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.concurrent.thread
import whisperlite.*

fun main(arguments: Array<String>) {
    fun file(name: String) = File(arguments[0], name)
    fun samples(name: String) = ByteBuffer.wrap(file(name).readBytes()).order(ByteOrder.nativeOrder())
        .asFloatBuffer().let { floats -> FloatArray(floats.remaining()).also { floats.get(it) } }
    fun FloatArray.parts(length: Int) = (indices step length).map { copyOfRange(it, minOf(it + length, size)) }
    fun say(scenario: String, vararg fields: Any?) = println(listOf(scenario, *fields).joinToString("\t"))
    fun printer(scenario: String) = Listener { say(scenario, it.start, it.end, it.text, it.language, it.missed) }
    fun outcome(scenario: String, job: () -> Unit) = say(scenario, runCatching(job).exceptionOrNull())

    val short = samples("short")
    Transcriber(file("model"), 1).use { model ->
        val long = model.start(listener = object : Listener by printer("long") {
            override fun onProgress(seconds: Double) = say("progress", seconds)
        })
        samples("long").parts(50_001).forEach(long::feed)
        long.finish()
        outcome("finished") { long.feed(short) }

        val live = model.start(Options(live = true), printer("live"))
        samples("dictation").parts(SAMPLE_RATE).forEachIndexed { second, part ->
            live.feed(part)
            if (second == 1) say("tentative", live.tentative())
        }
        say("live", "finishing")
        live.finish()

        for (locale in listOf("zh-CN", "zh-Hant-TW")) {
            model.transcribe(samples("chinese"), Options(locale)).forEach(printer(locale)::onSegment)
        }
        outcome("unknown language") { model.start(Options("xx-US")) {} }
        outcome("not finite") { model.transcribe(floatArrayOf(Float.NaN)) }

        val (cancelled, beside) = listOf("cancelled text", "beside").map { model.start(listener = printer(it)) }
        beside.feed(short)
        cancelled.feed(samples("long").copyOf(29 * SAMPLE_RATE))
        val worker = thread { outcome("cancelled") { cancelled.finish() } }
        while (worker.isAlive && worker.stackTrace.none { it.methodName == "runSignature" }) Thread.sleep(1)
        cancelled.cancel()
        beside.finish()
        worker.join()

        // The test gives the JVM a heap that is smaller than these samples.
        val silent = model.start { say("silence", it) }
        repeat(20 * 60) { silent.feed(FloatArray(SAMPLE_RATE)) }
        outcome("silence") { silent.finish() }

        model.close()
        outcome("closed") { model.transcribe(short) }
    }

    val stored = file("stored").inputStream().channel.use { channel ->
        ByteBuffer.allocateDirect(channel.size().toInt() + 4).also { channel.read(it.position(4)) }.position(4)
    }
    Transcriber(stored, 1).use { it.transcribe(short, Options("en-US")).forEach(printer("stored")::onSegment) }
    outcome("wrong model") { Transcriber(file("encoder"), 1) }
    outcome("no model") { Transcriber(ByteBuffer.wrap(ByteArray(100)), 1) }

    for ((rate, channels) in listOf(44_100 to 2, 48_000 to 1, 8_000 to 1)) {
        val resampler = Resampler(rate, channels)
        val parts = samples("tones-$rate").parts(7 * channels).map(resampler::feed) + resampler.finish()
        say("resampled-$rate", *parts.flatMap { it.asList() }.toTypedArray())
    }
}
