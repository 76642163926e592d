<?xml version="1.0" encoding="UTF-8"?>
<!-- HBase's default codecs require Hadoop's native library. HBase reads codec overrides only from
     this file. -->
<configuration>
  <property>
    <name>hbase.io.compress.snappy.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.SnappyCodec</value>
  </property>
  <property>
    <name>hbase.io.compress.lz4.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.Lz4Codec</value>
  </property>
  <property>
    <name>hbase.io.compress.lzo.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.LzoCodec</value>
  </property>
  <property>
    <name>hbase.io.compress.zstd.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec</value>
  </property>
  <property>
    <name>hbase.io.compress.bzip2.codec</name>
    <value>generator.JavaBzip2Codec</value>
  </property>
</configuration>
