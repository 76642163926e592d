package generator;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Scan;

/** A table or snapshot that HBase can scan. */
interface Scannable {
  List<Cell> scan(Scan scan) throws IOException;
}
