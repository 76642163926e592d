package generator;

import java.util.List;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Factory methods for table and column family descriptors. */
final class Descriptors {
  static final int ALL_VERSIONS = Integer.MAX_VALUE;

  private Descriptors() {}

  static ColumnFamilyDescriptorBuilder newFamily(String name, int maxVersions) {
    return ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(name))
        .setMaxVersions(maxVersions);
  }

  static TableDescriptor newTable(String name, ColumnFamilyDescriptorBuilder... families) {
    return newTable(name, List.of(families));
  }

  static TableDescriptor newTable(String name, List<ColumnFamilyDescriptorBuilder> families) {
    var table = TableDescriptorBuilder.newBuilder(TableName.valueOf(name));
    families.forEach(family -> table.setColumnFamily(family.build()));
    return table.build();
  }

  /** Returns the descriptor of a table whose {@code families} retain every version. */
  static TableDescriptor newAllVersionsTable(String name, List<String> families) {
    return newTable(
        name, families.stream().map(family -> newFamily(family, ALL_VERSIONS)).toList());
  }
}
