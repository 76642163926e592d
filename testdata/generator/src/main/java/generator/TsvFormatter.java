package generator;

import static org.apache.hadoop.hbase.util.Bytes.toStringBinary;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;

/** Formats cells as the tab-separated lines that {@code hb2bt scan} prints. */
final class TsvFormatter {
  private TsvFormatter() {}

  static String formatCells(List<Cell> cells) {
    return cells.stream().map(TsvFormatter::formatCell).collect(Collectors.joining());
  }

  private static String formatCell(Cell cell) {
    return String.join(
            "\t",
            toStringBinary(CellUtil.cloneRow(cell)),
            toStringBinary(CellUtil.cloneFamily(cell)),
            toStringBinary(CellUtil.cloneQualifier(cell)),
            Long.toString(cell.getTimestamp()),
            toStringBinary(CellUtil.cloneValue(cell)))
        + "\n";
  }
}
