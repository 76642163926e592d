package bench;

import com.google.cloud.bigtable.beam.CloudBigtableTableConfiguration;
import com.google.cloud.bigtable.beam.sequencefiles.HBaseResultToMutationFn;
import com.google.cloud.bigtable.hbase.BigtableConfiguration;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collection;
import org.apache.beam.sdk.options.PipelineOptions;
import org.apache.beam.sdk.transforms.DoFn;
import org.apache.beam.sdk.transforms.windowing.BoundedWindow;
import org.apache.beam.sdk.transforms.windowing.PaneInfo;
import org.apache.beam.sdk.values.KV;
import org.apache.beam.sdk.values.PCollectionView;
import org.apache.beam.sdk.values.TupleTag;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.joda.time.Instant;

/**
 * {@code GoogleImportBaseline snapshot|export SOURCE HOST}: runs the stages of Google's import
 * pipeline without a Beam runner.
 */
public final class GoogleImportBaseline {
  /** The scan batch size that Google's HBaseSnapshotInputConfigBuilder sets. */
  private static final int CELLS_PER_RESULT = 1000;

  private interface RowSource {
    void read(SnapshotReader.RowConsumer consumer) throws Exception;
  }

  private GoogleImportBaseline() {}

  public static void main(String[] args) throws Exception {
    RowSource source;
    if (args[0].equals("snapshot")) {
      var snapshot = new SnapshotReader(args[1]);
      source = consumer -> snapshot.scan(new Scan().setBatch(CELLS_PER_RESULT), consumer);
    } else {
      source = consumer -> ExportSequenceFiles.read(args[1], consumer);
    }
    var connection =
        BigtableConfiguration.connect(
            new CloudBigtableTableConfiguration.Builder()
                .withProjectId("bench")
                .withInstanceId("bench")
                .withTableId("baseline")
                .withConfiguration("google.bigtable.emulator.endpoint.host", args[2])
                .withConfiguration("google.bigtable.auth.service.account.enable", "false")
                .withConfiguration("google.bigtable.auth.null.credential.enable", "true")
                .withConfiguration("google.bigtable.enable.client.side.metrics", "false")
                .build()
                .toHBaseConfig());
    BaselineJob job =
        directory -> {
          try (var mutator = connection.getBufferedMutator(TableName.valueOf("baseline"))) {
            source.read(new MutatorProcessContext(new HBaseResultToMutationFn(), mutator));
          }
        };
    job.serveRequests();
  }

  /**
   * Replaces the Beam runner: passes each row to Google's converter, and each resulting mutation to
   * the Bigtable client.
   */
  private static final class MutatorProcessContext
      extends DoFn<KV<ImmutableBytesWritable, Result>, Mutation>.ProcessContext
      implements SnapshotReader.RowConsumer {
    private final HBaseResultToMutationFn converter;
    private final BufferedMutator mutator;
    private Result row;

    MutatorProcessContext(HBaseResultToMutationFn converter, BufferedMutator mutator) {
      converter.super();
      this.converter = converter;
      this.mutator = mutator;
    }

    @Override
    public void accept(Result nextRow) throws Exception {
      row = nextRow;
      converter.processElement(this);
    }

    @Override
    public KV<ImmutableBytesWritable, Result> element() {
      return KV.of(new ImmutableBytesWritable(row.getRow()), row);
    }

    @Override
    public void output(Mutation mutation) {
      try {
        mutator.mutate(mutation);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    // HBaseResultToMutationFn calls none of the following methods.

    @Override
    public <T> void output(TupleTag<T> tag, T value) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void outputWithTimestamp(Mutation value, Instant time) {
      throw new UnsupportedOperationException();
    }

    @Override
    public <T> void outputWithTimestamp(TupleTag<T> tag, T value, Instant time) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void outputWindowedValue(
        Mutation value, Instant time, Collection<? extends BoundedWindow> windows, PaneInfo pane) {
      throw new UnsupportedOperationException();
    }

    @Override
    public <T> void outputWindowedValue(
        TupleTag<T> tag,
        T value,
        Instant time,
        Collection<? extends BoundedWindow> windows,
        PaneInfo pane) {
      throw new UnsupportedOperationException();
    }

    @Override
    public <T> T sideInput(PCollectionView<T> view) {
      throw new UnsupportedOperationException();
    }

    @Override
    public Instant timestamp() {
      throw new UnsupportedOperationException();
    }

    @Override
    public PaneInfo pane() {
      throw new UnsupportedOperationException();
    }

    @Override
    public PipelineOptions getPipelineOptions() {
      throw new UnsupportedOperationException();
    }
  }
}
