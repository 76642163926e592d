package generator;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiPredicate;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionInfoBuilder;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.regionserver.HRegionFileSystem;
import org.apache.hadoop.hbase.regionserver.HStore;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.RegionScanner;
import org.apache.hadoop.hbase.regionserver.Store;
import org.apache.hadoop.hbase.regionserver.compactions.CompactionLifeCycleTracker;
import org.apache.hadoop.hbase.regionserver.throttle.NoLimitThroughputController;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.CommonFSUtils;
import org.apache.hadoop.hbase.util.HFileArchiveUtil;
import org.apache.hadoop.hbase.util.Pair;

/**
 * A table of in-process HRegions. This class performs the operations of the client and the master,
 * and HBase's region code performs all others.
 */
final class LocalTable implements TestTable, AutoCloseable {
  private record Split(RegionInfo parent, List<RegionInfo> daughters) {}

  private final LocalHBase hbase;
  private final Path tableDirectory;

  /** The open regions, sorted by start key. */
  private final List<HRegion> regions = new ArrayList<>();

  private final List<Split> splits = new ArrayList<>();
  private TableDescriptor descriptor;
  private long nextRegionId = ThreadLocalClock.PAST_MILLIS;

  LocalTable(LocalHBase hbase, TableDescriptor descriptor, String... splitRows) throws IOException {
    this.hbase = hbase;
    this.descriptor = descriptor;
    tableDirectory = CommonFSUtils.getTableDir(hbase.root, descriptor.getTableName());
    byte[] start = HConstants.EMPTY_START_ROW;
    for (String row : splitRows) {
      byte[] end = Bytes.toBytesBinary(row);
      regions.add(openRegion(createRegion(start, end).getRegionInfo()));
      start = end;
    }
    regions.add(openRegion(createRegion(start, HConstants.EMPTY_END_ROW).getRegionInfo()));
  }

  TableDescriptor getDescriptor() {
    return descriptor;
  }

  HRegion findRegion(byte[] row) {
    return regions.stream()
        .filter(candidate -> candidate.getRegionInfo().containsRow(row))
        .findFirst()
        .get();
  }

  @Override
  public void mutate(Mutation mutation) throws IOException {
    if (mutation instanceof Put put) {
      findRegion(put.getRow()).put(put);
    } else {
      findRegion(mutation.getRow()).delete((Delete) mutation);
    }
  }

  @Override
  public void flush() throws IOException {
    for (HRegion region : regions) {
      region.flush(true);
    }
  }

  /** Compacts the region that contains {@code row}, and archives the compacted files. */
  void compact(byte[] row, boolean isMajor) throws IOException {
    HRegion region = findRegion(row);
    for (HStore store : region.getStores()) {
      if (isMajor) {
        store.triggerMajorCompaction();
      }
      // Only a request with PRIORITY_USER may select more than hbase.hstore.compaction.max files.
      var compaction =
          store.requestCompaction(
              isMajor ? Store.PRIORITY_USER : Store.NO_PRIORITY,
              CompactionLifeCycleTracker.DUMMY,
              null);
      if (compaction.isPresent()) {
        region.compact(compaction.get(), store, NoLimitThroughputController.INSTANCE, null);
      }
      store.closeAndArchiveCompactedFiles();
    }
  }

  /** Bulk-loads {@code files} in one request into the region that contains {@code row}. */
  void bulkLoad(byte[] row, byte[] family, boolean assignSequenceId, List<Path> files)
      throws IOException {
    var request = files.stream().map(file -> new Pair<>(family, file.toString())).toList();
    if (findRegion(row).bulkLoadHFiles(request, assignSequenceId, null) == null) {
      throw new IOException("bulk load failed for files " + files);
    }
  }

  /** Splits a region at {@code row}. Does nothing if {@code row} is already a start key. */
  void split(byte[] row) throws IOException {
    HRegion parent = findRegion(row);
    RegionInfo info = parent.getRegionInfo();
    if (Bytes.equals(info.getStartKey(), row)) {
      return;
    }
    RegionInfo bottom = createRegion(info.getStartKey(), row).getRegionInfo();
    RegionInfo top = createRegion(row, info.getEndKey()).getRegionInfo();
    int regionIndex = regions.indexOf(parent);
    for (HStoreFile file : closeParentRegion(parent)) {
      parent
          .getRegionFileSystem()
          .splitStoreFile(bottom, getFamilyName(file), file, row, false, null);
      parent.getRegionFileSystem().splitStoreFile(top, getFamilyName(file), file, row, true, null);
    }
    regions.addAll(regionIndex, List.of(openRegion(bottom), openRegion(top)));
    splits.add(
        new Split(
            RegionInfoBuilder.newBuilder(info).setSplit(true).setOffline(true).build(),
            List.of(bottom, top)));
  }

  /** Merges the region that contains {@code row} with an adjacent region, if one exists. */
  void merge(byte[] row) throws IOException {
    if (regions.size() < 2) {
      return;
    }
    int regionIndex = Math.min(regions.indexOf(findRegion(row)), regions.size() - 2);
    var parents = List.copyOf(regions.subList(regionIndex, regionIndex + 2));
    var merged =
        createRegion(
            parents.get(0).getRegionInfo().getStartKey(),
            parents.get(1).getRegionInfo().getEndKey());
    for (HRegion parent : parents) {
      for (HStoreFile file : closeParentRegion(parent)) {
        merged.mergeStoreFile(parent.getRegionInfo(), getFamilyName(file), file);
      }
    }
    regions.add(regionIndex, openRegion(merged.getRegionInfo()));
  }

  /**
   * Reopens every region with {@code newDescriptor} and the files that are now in its directory.
   */
  void reopen(TableDescriptor newDescriptor) throws IOException {
    descriptor = newDescriptor;
    for (int i = 0; i < regions.size(); i++) {
      regions.get(i).close();
      regions.set(i, openRegion(regions.get(i).getRegionInfo()));
    }
  }

  @Override
  public void exportSnapshot(String snapshot, java.nio.file.Path destination) throws IOException {
    flush();
    var snapshotRegions = new ArrayList<>(regions.stream().map(HRegion::getRegionInfo).toList());
    // The master retains a split parent while a daughter has references to its files.
    for (Split split : splits) {
      if (regions.stream()
          .anyMatch(
              candidate ->
                  split.daughters.contains(candidate.getRegionInfo())
                      && candidate.hasReferences())) {
        snapshotRegions.add(split.parent);
      }
    }
    LocalSnapshotExporter.exportSnapshot(hbase, descriptor, snapshotRegions, snapshot, destination);
  }

  @Override
  public List<Cell> scan(Scan scan) throws IOException {
    return scan(scan, (region, cell) -> true);
  }

  /**
   * Scans the table and omits cells outside the key range of the region that returned them. A seek
   * in the bottom half of a split file can stop at the first cell of the top half, which HBase then
   * returns without applying the delete markers of that cell's own region.
   */
  List<Cell> scanWithinRegionBounds(Scan scan) throws IOException {
    return scan(scan, (region, cell) -> region.containsRow(CellUtil.cloneRow(cell)));
  }

  private List<Cell> scan(Scan scan, BiPredicate<RegionInfo, Cell> cellFilter) throws IOException {
    var cells = new ArrayList<Cell>();
    for (HRegion region : regions) {
      RegionInfo info = region.getRegionInfo();
      byte[] start =
          Bytes.compareTo(scan.getStartRow(), info.getStartKey()) > 0
              ? scan.getStartRow()
              : info.getStartKey();
      byte[] stop = scan.getStopRow();
      if (!info.containsRow(start) || stop.length > 0 && Bytes.compareTo(start, stop) >= 0) {
        continue;
      }
      try (RegionScanner scanner = region.getScanner(new Scan(scan).withStartRow(start))) {
        for (boolean hasMoreRows = true; hasMoreRows; ) {
          var row = new ArrayList<Cell>();
          hasMoreRows = scanner.next(row);
          row.stream().filter(cell -> cellFilter.test(info, cell)).forEach(cells::add);
        }
      }
    }
    return cells;
  }

  /** Closes the regions and deletes the table's data and archive directories. */
  @Override
  public void close() throws IOException {
    for (HRegion region : regions) {
      region.close(true);
    }
    hbase.fs.delete(tableDirectory, true);
    hbase.fs.delete(
        HFileArchiveUtil.getTableArchivePath(hbase.conf, descriptor.getTableName()), true);
  }

  private HRegionFileSystem createRegion(byte[] start, byte[] end) throws IOException {
    var info =
        RegionInfoBuilder.newBuilder(descriptor.getTableName())
            .setStartKey(start)
            .setEndKey(end)
            .setRegionId(nextRegionId++)
            .build();
    return HRegionFileSystem.createRegionOnFileSystem(hbase.conf, hbase.fs, tableDirectory, info);
  }

  private HRegion openRegion(RegionInfo info) throws IOException {
    return HRegion.openHRegion(hbase.conf, hbase.fs, hbase.root, info, descriptor, hbase.wal);
  }

  /**
   * Closes {@code region} for a split or merge and returns its store files. HBase requires a parent
   * without references, so a region that has any is compacted first.
   */
  private List<HStoreFile> closeParentRegion(HRegion region) throws IOException {
    if (region.hasReferences()) {
      compact(region.getRegionInfo().getStartKey(), true);
    }
    regions.remove(region);
    return region.close().values().stream().flatMap(List::stream).toList();
  }

  private static String getFamilyName(HStoreFile file) {
    return file.getPath().getParent().getName();
  }
}
