package org.tensorflow.lite;

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;

/**
 * The methods of LiteRT's Java class that the Kotlin library calls, with upstream's signatures and
 * checks. That class is published only for Android, so this one runs the real libLiteRt through
 * clients/c/src/signature.c.
 */
public final class Interpreter implements AutoCloseable {
    public static class Options {
        private int threads = -1;
        private boolean cancellable;

        public Options setNumThreads(int count) {
            threads = count;
            return this;
        }

        public Options setCancellable(boolean allow) {
            cancellable = allow;
            return this;
        }
    }

    public record Tensor(MemorySegment data, int numElements, int rank, boolean isFloat) {}

    private static final String KEY = "serving_stream";
    private static final SymbolLookup LIBRARY =
            SymbolLookup.libraryLookup(System.getProperty("signature"), Arena.global());

    private final Arena arena = Arena.ofAuto();
    private final ByteBuffer model; // which must stay in memory
    private final boolean cancellable, hasKey;
    private MemorySegment signature;

    public Interpreter(ByteBuffer buffer, Options options) {
        if (!buffer.isDirect() || buffer.order() != ByteOrder.nativeOrder())
            throw new IllegalArgumentException("the buffer must be direct, in native order");
        model = buffer;
        cancellable = options.cancellable;
        MemorySegment bytes = MemorySegment.ofBuffer(buffer.duplicate().clear());
        MemorySegment opened = arena.allocate(ADDRESS);
        var error = (MemorySegment) call("wl_open", ADDRESS, bytes, bytes.byteSize(), options.threads, opened);
        signature = opened.get(ADDRESS, 0);
        hasKey = error.address() == 0;
        String message = hasKey ? KEY : error.reinterpret(200).getString(0);
        if (!message.contains(KEY)) throw new IllegalArgumentException(message);
    }

    public String[] getSignatureKeys() {
        return hasKey ? new String[] {KEY} : new String[0];
    }

    public Tensor getInputTensorFromSignature(String name, String key) {
        var found = (MemorySegment) call("wl_find", ADDRESS, open(), arena.allocateFrom(name));
        if (!key.equals(KEY) || found.address() == 0) throw new IllegalArgumentException(name);
        MemorySegment fields = found.reinterpret(24); // a wl_tensor
        int length = (int) fields.get(JAVA_LONG, 8);
        MemorySegment data = fields.get(ADDRESS, 0).reinterpret(4L * length);
        return new Tensor(data, length, fields.get(JAVA_INT, 16), fields.get(JAVA_BOOLEAN, 20));
    }

    public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String key) {
        inputs.forEach((name, array) -> copy(getInputTensorFromSignature(name, key), array, true));
        if (!(boolean) call("wl_run", JAVA_BOOLEAN, open()))
            throw new IllegalStateException("Internal error: Failed to run on the given Interpreter");
        outputs.forEach((name, array) -> copy(getInputTensorFromSignature(name, key), array, false));
    }

    public void setCancelled(boolean cancelled) {
        if (!cancellable) throw new IllegalStateException("the interpreter is not cancellable");
        call("wl_set_cancelled", null, open(), cancelled);
    }

    @Override
    public void close() {
        call("wl_close", null, open());
        signature = null;
    }

    private MemorySegment open() {
        if (signature == null) throw new IllegalStateException("the interpreter is closed");
        return signature;
    }

    private static void copy(Tensor tensor, Object array, boolean inward) {
        if (copy(tensor, array, inward, tensor.rank, 0) != tensor.numElements)
            throw new IllegalArgumentException("the array has another size than its tensor");
    }

    /** Returns the place after the array. One of another rank or type fails a cast. */
    private static int copy(Tensor tensor, Object array, boolean inward, int rank, int place) {
        if (rank > 1) {
            for (Object row : (Object[]) array) place = copy(tensor, row, inward, rank - 1, place);
            return place;
        }
        var ours = tensor.isFloat ? MemorySegment.ofArray((float[]) array) : MemorySegment.ofArray((int[]) array);
        var theirs = tensor.data.asSlice(4L * place, ours.byteSize());
        (inward ? theirs : ours).copyFrom(inward ? ours : theirs);
        return place + Array.getLength(array);
    }

    private static Object call(String name, MemoryLayout result, Object... arguments) {
        var layouts = new MemoryLayout[arguments.length];
        for (int i = 0; i < layouts.length; i++) {
            layouts[i] = switch (arguments[i]) {
                case Integer _ -> JAVA_INT;
                case Long _ -> JAVA_LONG;
                case Boolean _ -> JAVA_BOOLEAN;
                default -> ADDRESS;
            };
        }
        var type = result == null ? FunctionDescriptor.ofVoid(layouts) : FunctionDescriptor.of(result, layouts);
        try {
            return Linker.nativeLinker().downcallHandle(LIBRARY.findOrThrow(name), type).invokeWithArguments(arguments);
        } catch (Throwable error) {
            throw new AssertionError(error);
        }
    }
}
