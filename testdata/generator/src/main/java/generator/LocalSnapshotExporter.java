package generator;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.errorhandling.ForeignExceptionDispatcher;
import org.apache.hadoop.hbase.regionserver.HRegionFileSystem;
import org.apache.hadoop.hbase.regionserver.StoreFileInfo;
import org.apache.hadoop.hbase.shaded.protobuf.generated.SnapshotProtos.SnapshotDescription;
import org.apache.hadoop.hbase.snapshot.SnapshotDescriptionUtils;
import org.apache.hadoop.hbase.snapshot.SnapshotManifest;
import org.apache.hadoop.hbase.snapshot.SnapshotManifestV2;
import org.apache.hadoop.hbase.util.CommonFSUtils;
import org.apache.hadoop.hbase.util.EnvironmentEdgeManager;

/**
 * Writes a snapshot manifest with HBase's classes and copies the store files into ExportSnapshot's
 * layout, without MapReduce.
 */
final class LocalSnapshotExporter {
  private LocalSnapshotExporter() {}

  static void exportSnapshot(
      LocalHBase hbase,
      TableDescriptor table,
      List<RegionInfo> regions,
      String name,
      Path destination)
      throws IOException {
    var description =
        SnapshotDescription.newBuilder()
            .setName(name)
            .setTable(table.getTableName().getNameAsString())
            .setCreationTime(EnvironmentEdgeManager.currentTime())
            .setType(SnapshotDescription.Type.FLUSH)
            .setVersion(SnapshotManifestV2.DESCRIPTOR_VERSION)
            .build();
    var snapshotDir =
        SnapshotDescriptionUtils.getCompletedSnapshotDir(
            name, new org.apache.hadoop.fs.Path(destination.toUri()));
    SnapshotDescriptionUtils.writeSnapshotInfo(description, snapshotDir, hbase.fs);
    var manifest =
        SnapshotManifest.create(
            hbase.conf, hbase.fs, snapshotDir, description, new ForeignExceptionDispatcher());
    manifest.addTableDescriptor(table);

    var tableDir = CommonFSUtils.getTableDir(hbase.root, table.getTableName());
    for (RegionInfo region : regions) {
      manifest.addRegion(tableDir, region);
      var regionFileSystem =
          HRegionFileSystem.openRegionFromFileSystem(hbase.conf, hbase.fs, tableDir, region, true);
      for (var family : table.getColumnFamilies()) {
        var storeFiles = regionFileSystem.getStoreFiles(family.getNameAsString());
        for (StoreFileInfo file : storeFiles == null ? List.<StoreFileInfo>of() : storeFiles) {
          copyToArchive(
              Path.of(file.getReferencedFileStatus(hbase.fs).getPath().toUri()), destination);
        }
      }
    }
    manifest.consolidate();
  }

  private static void copyToArchive(Path file, Path destination) throws IOException {
    // The last six path components are data/namespace/table/region/family/file.
    var relativePath = file.subpath(file.getNameCount() - 6, file.getNameCount());
    var archivedFile = destination.resolve("archive").resolve(relativePath);
    if (Files.notExists(archivedFile)) {
      Files.createDirectories(archivedFile.getParent());
      Files.copy(file, archivedFile);
    }
  }
}
