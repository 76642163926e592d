package generator;

import org.apache.hadoop.hbase.util.EnvironmentEdgeManager;

/** Replaces HBase's clock with one that a thread can freeze without affecting other threads. */
final class ThreadLocalClock implements AutoCloseable {
  /** A timestamp in November 2023, for cells that never expire. */
  static final long PAST_MILLIS = 1_700_000_000_000L;

  /** The start of the year 2100, for cells with a TTL, which must not expire in real time. */
  static final long FUTURE_MILLIS = 4_102_444_800_000L;

  private static final ThreadLocal<Long> FROZEN_MILLIS = new ThreadLocal<>();

  static {
    EnvironmentEdgeManager.injectEdge(
        () -> FROZEN_MILLIS.get() == null ? System.currentTimeMillis() : FROZEN_MILLIS.get());
  }

  private final Long previousMillis = FROZEN_MILLIS.get();

  private ThreadLocalClock() {}

  /**
   * Freezes this thread's clock at {@code millis} until the returned object is closed. A null
   * {@code millis} selects the system clock.
   */
  static ThreadLocalClock freezeAt(Long millis) {
    var clock = new ThreadLocalClock();
    FROZEN_MILLIS.set(millis);
    return clock;
  }

  @Override
  public void close() {
    FROZEN_MILLIS.set(previousMillis);
  }
}
