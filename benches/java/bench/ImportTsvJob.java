package bench;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.CellCreator;
import org.apache.hadoop.hbase.mapreduce.HFileOutputFormat2;
import org.apache.hadoop.hbase.mapreduce.ImportTsv;
import org.apache.hadoop.hbase.mapreduce.MutationSerialization;
import org.apache.hadoop.hbase.mapreduce.PutCombiner;
import org.apache.hadoop.hbase.mapreduce.PutSortReducer;
import org.apache.hadoop.hbase.mapreduce.TsvImporterMapper;
import org.apache.hadoop.hbase.mapreduce.VisibilityExpressionResolver;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Runs ImportTsv's bulk-output job in this process, without its requests to a cluster. */
record ImportTsvJob(String inputPath, String columns, String timestamp) implements BaselineJob {
  /** Replaces HBase's default resolver, which fetches the visibility labels from a cluster. */
  public static final class NoLabelResolver extends Configured
      implements VisibilityExpressionResolver {
    @Override
    public void init() {}

    @Override
    public List<Tag> createVisibilityExpTags(String expression) {
      throw new UnsupportedOperationException();
    }
  }

  @Override
  public void runIteration(Path directory) throws Exception {
    var conf = BaselineJob.createConfiguration();
    conf.set(ImportTsv.COLUMNS_CONF_KEY, columns);
    conf.set(ImportTsv.TIMESTAMP_CONF_KEY, timestamp);
    conf.set(ImportTsv.BULK_OUTPUT_CONF_KEY, directory + "/out");
    conf.set(CellCreator.VISIBILITY_EXP_RESOLVER_CLASS, NoLabelResolver.class.getName());
    conf.setBoolean(HFileOutputFormat2.LOCALITY_SENSITIVE_CONF_KEY, false);
    conf.set("hbase.mapreduce.hfileoutputformat.table.name", "large");
    conf.set("hfile.compression", "snappy");
    conf.setStrings(
        "io.serializations", conf.get("io.serializations"), MutationSerialization.class.getName());
    conf.set("mapreduce.framework.name", "local");
    conf.set("mapreduce.jobtracker.staging.root.dir", directory + "/staging");
    conf.setInt("mapreduce.client.completion.pollinterval", 5);

    var job = Job.getInstance(conf);
    FileInputFormat.setInputPaths(job, inputPath);
    job.setMapperClass(TsvImporterMapper.class);
    job.setMapOutputKeyClass(ImmutableBytesWritable.class);
    job.setMapOutputValueClass(Put.class);
    job.setCombinerClass(PutCombiner.class);
    job.setReducerClass(PutSortReducer.class);
    job.setOutputFormatClass(HFileOutputFormat2.class);
    FileOutputFormat.setOutputPath(job, new Path(directory, "out"));
    if (!job.waitForCompletion(false)) {
      throw new IOException("ImportTsv failed on " + inputPath);
    }
  }
}
