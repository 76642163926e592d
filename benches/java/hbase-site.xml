<?xml version="1.0" encoding="UTF-8"?>
<!-- Snappy uses Hadoop's default codec, which is native. The default LZ4, LZO and ZSTD codecs
     require additional libraries, so this file overrides them. -->
<configuration>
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
</configuration>
