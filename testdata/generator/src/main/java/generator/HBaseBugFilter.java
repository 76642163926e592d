package generator;

import static org.apache.hadoop.hbase.Cell.Type.Delete;
import static org.apache.hadoop.hbase.Cell.Type.DeleteColumn;
import static org.apache.hadoop.hbase.Cell.Type.DeleteFamily;
import static org.apache.hadoop.hbase.Cell.Type.DeleteFamilyVersion;
import static org.apache.hadoop.hbase.Cell.Type.Put;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;

/**
 * Filters out the cells of a random history that would make HBase 2.6.1 return a deleted cell,
 * throw or hang. Each bug requires two cells in the same row and family, so the filter rejects the
 * second cell of such a pair.
 */
final class HBaseBugFilter {
  private static final List<Cell.Type> TYPES_BY_CODE =
      List.of(Put, Delete, DeleteFamilyVersion, DeleteColumn, DeleteFamily);

  private record AcceptedCell(Cell cell, long batchId) {}

  private final List<AcceptedCell> acceptedCells = new ArrayList<>();
  private final boolean allowsRetention;

  /** {@code allowsRetention} is true if any family may have a TTL or KEEP_DELETED_CELLS. */
  HBaseBugFilter(boolean allowsRetention) {
    this.allowsRetention = allowsRetention;
  }

  /**
   * Records {@code cell} and returns true unless it triggers a bug together with an accepted cell.
   * Cells with the same {@code batchId} share a sequence id.
   */
  boolean tryAccept(Cell cell, ColumnFamilyDescriptor family, long batchId) {
    for (AcceptedCell earlier : acceptedCells) {
      Cell other = earlier.cell;
      if (!CellUtil.matchingRows(cell, other) || !CellUtil.matchingFamily(cell, other)) {
        continue;
      }
      boolean shareSequenceId = batchId == earlier.batchId;
      if (triggersBug(cell, other, family, shareSequenceId)
          || triggersBug(other, cell, family, shareSequenceId)) {
        return false;
      }
    }
    acceptedCells.add(new AcceptedCell(cell, batchId));
    return true;
  }

  private boolean triggersBug(
      Cell a, Cell b, ColumnFamilyDescriptor family, boolean shareSequenceId) {
    if (family.isNewVersionBehavior() && shareSequenceId && overwritesFamilyMarker(a, b)) {
      return true;
    }
    if (a.getQualifierLength() > 0 || b.getQualifierLength() > 0) {
      return false;
    }
    return family.isNewVersionBehavior() && requiresColumnState(a, b)
        || family.getBlocksize() < RandomSchema.SINGLE_BLOCK_BYTES && skipsFamilyMarker(a, b)
        || allowsRetention && causesInfiniteSeek(a, b);
  }

  /**
   * NewVersionBehaviorTracker indexes DeleteFamily markers by sequence id, so the older marker
   * overwrites the newer one.
   */
  private static boolean overwritesFamilyMarker(Cell a, Cell b) {
    return a.getType() == DeleteFamily
        && b.getType() == DeleteFamily
        && a.getTimestamp() > b.getTimestamp();
  }

  /**
   * NewVersionBehaviorTracker initializes no column state for the empty qualifier, so it applies
   * neither deletes nor the version limit to that column.
   */
  private static boolean requiresColumnState(Cell a, Cell b) {
    if (a.getType() != Put) {
      return !isFamilyMarker(a);
    }
    return switch (b.getType()) {
      case Put -> a.getTimestamp() != b.getTimestamp();
      case DeleteFamily -> a.getTimestamp() <= b.getTimestamp();
      case DeleteFamilyVersion -> a.getTimestamp() == b.getTimestamp();
      default -> true;
    };
  }

  /**
   * StoreScanner.trySkipToNextColumn skips the family markers that follow a put on the empty
   * qualifier. HBase does not use that method in the last block of a file.
   */
  private static boolean skipsFamilyMarker(Cell a, Cell b) {
    return a.getType() == Put && isFamilyMarker(b) && a.getTimestamp() > b.getTimestamp();
  }

  /**
   * A seek past a delete marker on the empty qualifier loops forever if a cell of the next lower
   * type has the same timestamp. Such a seek requires a TTL or KEEP_DELETED_CELLS.
   */
  private static boolean causesInfiniteSeek(Cell a, Cell b) {
    return a.getTimestamp() == b.getTimestamp()
        && TYPES_BY_CODE.indexOf(a.getType()) == TYPES_BY_CODE.indexOf(b.getType()) + 1;
  }

  private static boolean isFamilyMarker(Cell cell) {
    return cell.getType() == DeleteFamily || cell.getType() == DeleteFamilyVersion;
  }
}
