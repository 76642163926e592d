//! Implements the operations that the S3 API and the GCS XML API share, on a local directory.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::list_objects::{self, TEMPORARY_FILE_PREFIX};
use crate::http::HttpRequest;

pub(super) struct Bucket {
    root: PathBuf,
    /// The parts of each multipart upload, keyed by upload id and then by part number.
    uploads: Mutex<HashMap<String, BTreeMap<u32, Vec<u8>>>>,
}

pub(super) struct Response {
    pub status: u16,
    pub headers: String,
    pub body: Body,
}

pub(super) enum Body {
    Text(String),
    File(File, Range<u64>),
}

impl Response {
    fn ok(text: impl Into<String>) -> Self {
        Self {
            status: 200,
            headers: "ETag: \"written\"\r\n".to_owned(),
            body: Body::Text(text.into()),
        }
    }

    /// Creates an error response that quotes the session token, as S3 does when it rejects a token.
    pub fn error(status: u16, code: &str, request: &HttpRequest) -> Self {
        let token = request.headers.get("x-amz-security-token");
        let token = token.map_or("", String::as_str);
        let text = format!("<Error><Code>{code}</Code><Token-0>{token}</Token-0></Error>");
        Self {
            status,
            ..Self::ok(text)
        }
    }
}

impl Bucket {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            uploads: Mutex::default(),
        }
    }

    pub fn handle_request(&self, request: &HttpRequest) -> Response {
        let path = request.path.trim_start_matches('/');
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        if bucket != "bucket" {
            return Response::error(404, "NoSuchBucket", request);
        }
        self.execute_request(key, request)
            .unwrap_or_else(|error| match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                    Response::error(404, "NoSuchKey", request)
                }
                ErrorKind::AlreadyExists => Response::error(412, "PreconditionFailed", request),
                _ => Response::error(400, &error.to_string(), request),
            })
    }

    fn execute_request(&self, key: &str, request: &HttpRequest) -> io::Result<Response> {
        let prefix = request.query.get("prefix").map_or("", String::as_str);
        let escapes_root =
            |key: &str| key.starts_with('/') || key.split('/').any(|name| name == "..");
        if escapes_root(key) || escapes_root(prefix) {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let path = self.root.join(key);
        match (request.method.as_str(), request.query.get("uploadId")) {
            (_, Some(id)) => self.continue_upload(id, &path, request),
            ("GET", _) if key.is_empty() => {
                list_objects::list_page(&self.root, &request.query).map(Response::ok)
            }
            ("GET" | "HEAD", _) => get_object(&path, request),
            ("PUT", _) if let Some(source) = find_copy_source(request) => {
                if escapes_root(&source) {
                    return Err(ErrorKind::InvalidFilename.into());
                }
                put_object(&path, [&fs::read(self.root.join(source))?], false)?;
                Ok(Response::ok("<CopyObjectResult/>"))
            }
            ("PUT", _) => {
                let conditions = ["if-none-match", "x-goog-if-generation-match"];
                let must_not_exist = conditions
                    .iter()
                    .any(|name| request.headers.contains_key(*name));
                put_object(&path, [&request.body], must_not_exist).map(|()| Response::ok(""))
            }
            ("DELETE", _) => fs::remove_file(path).map(|()| Response::ok("")),
            ("POST", _) if request.query.contains_key("uploads") => {
                let id = fastrand::u64(..).to_string();
                self.uploads
                    .lock()
                    .unwrap()
                    .insert(id.clone(), BTreeMap::new());
                Ok(Response::ok(format!(
                    "<Result><UploadId>{id}</UploadId></Result>"
                )))
            }
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    fn continue_upload(
        &self,
        id: &str,
        path: &Path,
        request: &HttpRequest,
    ) -> io::Result<Response> {
        let mut uploads = self.uploads.lock().unwrap();
        if request.method == "PUT" {
            let number = request.query["partNumber"]
                .parse()
                .map_err(io::Error::other)?;
            let parts = uploads.get_mut(id).ok_or(ErrorKind::NotFound)?;
            parts.insert(number, request.body.clone());
            return Ok(Response::ok(""));
        }
        let parts = uploads.remove(id).ok_or(ErrorKind::NotFound)?;
        if request.method == "POST" {
            put_object(path, parts.values(), false)?;
        }
        Ok(Response::ok("<Result><ETag>written</ETag></Result>"))
    }
}

/// Returns the key of the object that `request` copies.
fn find_copy_source(request: &HttpRequest) -> Option<String> {
    let names = ["x-amz-copy-source", "x-goog-copy-source"];
    let source = names.iter().find_map(|name| request.headers.get(*name))?;
    let source = percent_encoding::percent_decode_str(source).decode_utf8_lossy();
    Some(source.trim_start_matches('/').split_once('/')?.1.to_owned())
}

fn get_object(path: &Path, request: &HttpRequest) -> io::Result<Response> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    let size = metadata.len();
    let mut headers = format!(
        "ETag: {}\r\nLast-Modified: {}\r\n",
        list_objects::format_etag(&metadata),
        httpdate::fmt_http_date(metadata.modified()?)
    );
    let (mut status, mut range) = (200, 0..size);
    if let Some(header) = request.headers.get("range") {
        let bounds = header.trim_start_matches("bytes=").split_once('-');
        let (first, last) = bounds.ok_or(ErrorKind::InvalidInput)?;
        let parse_offset = |text: &str| text.parse::<u64>().map_err(io::Error::other);
        (status, range) = (
            206,
            parse_offset(first)?..size.min(parse_offset(last)?.saturating_add(1)),
        );
        if range.is_empty() {
            return Ok(Response::error(416, "InvalidRange", request));
        }
        headers += &format!("Content-Range: bytes {first}-{}/{size}\r\n", range.end - 1);
    }
    let body = Body::File(file, range);
    Ok(Response {
        status,
        headers,
        body,
    })
}

fn put_object<'a>(
    path: &Path,
    parts: impl IntoIterator<Item = &'a Vec<u8>>,
    must_not_exist: bool,
) -> io::Result<()> {
    let directory = path.parent().ok_or(ErrorKind::InvalidFilename)?;
    fs::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_FILE_PREFIX)
        .tempfile_in(directory)?;
    parts
        .into_iter()
        .try_for_each(|part| file.write_all(part))?;
    let persist_result = if must_not_exist {
        file.persist_noclobber(path)
    } else {
        file.persist(path)
    };
    persist_result.map(drop).map_err(|failure| failure.error)
}
