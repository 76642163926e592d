package generator;

import java.util.List;
import java.util.SplittableRandom;

/** A deterministic random number generator with helpers for ranges, probabilities and lists. */
final class SeededRandom {
  private final SplittableRandom random;

  SeededRandom(long seed) {
    random = new SplittableRandom(seed);
  }

  /** Returns an integer from {@code min} to {@code max}, both inclusive. */
  int nextIntInclusive(int min, int max) {
    return random.nextInt(min, max + 1);
  }

  /** Returns true with a probability of 1 / {@code denominator}. */
  boolean isOneIn(int denominator) {
    return random.nextInt(denominator) == 0;
  }

  <T> T choose(List<T> candidates) {
    return candidates.get(random.nextInt(candidates.size()));
  }

  @SafeVarargs
  final <T> T chooseOneOf(T... candidates) {
    return candidates[random.nextInt(candidates.length)];
  }
}
