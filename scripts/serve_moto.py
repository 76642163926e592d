"""Runs a moto S3 server with one bucket, using the protocol of the generator's `hdfs` command.

Prints the endpoint, then serves until standard input closes. Each input line FROM<tab>TO copies a
directory tree between a file: URL and a key prefix with boto3, then prints "copied".
"""

import logging
import sys
from pathlib import Path

import boto3  # type: ignore[import-untyped]
from moto.server import ThreadedMotoServer

BUCKET = "bucket"


def main() -> None:
    # Moto logs a stack trace for a part that arrives after its upload was aborted.
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    s3 = boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id="fake",
        aws_secret_access_key="fake",
    )
    s3.create_bucket(Bucket=BUCKET)
    print(endpoint, flush=True)

    for line in sys.stdin:
        source, target = line.rstrip("\n").split("\t")
        if source.startswith("file:"):
            root = Path(source.removeprefix("file:"))
            for path in [root, *root.rglob("*")]:
                key = (target / path.relative_to(root)).as_posix()
                if path.is_dir():
                    # Hadoop's S3 connectors create these directory marker objects.
                    s3.put_object(Bucket=BUCKET, Key=f"{key}/")
                else:
                    s3.put_object(Bucket=BUCKET, Key=key, Body=path.read_bytes())
        else:
            paginator = s3.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=BUCKET, Prefix=f"{source}/"):
                for key in (entry["Key"] for entry in page.get("Contents", [])):
                    if not key.endswith("/"):
                        relative_path = Path(key).relative_to(source)
                        path = target.removeprefix("file:") / relative_path
                        path.parent.mkdir(parents=True, exist_ok=True)
                        body = s3.get_object(Bucket=BUCKET, Key=key)["Body"]
                        path.write_bytes(body.read())
        print("copied", flush=True)


if __name__ == "__main__":
    main()
