//! The value of a task's pause key.
//!
//! The key's existence is what pauses a task. Its value is empty, or from TiKV 8.5.5 on a JSON
//! note of who paused it and why. Reading is lenient, since no value can undo the pause. Writing
//! is exact, since a malformed note makes `br log status` fail.

use base64::prelude::{BASE64_STANDARD, Engine};
use gcutil::backup::Pause;
use gcutil::{Error, ErrorKind, Result, Timestamp};
use locktide_proto::backup::StreamBackupError;
use prost::Message;
use serde_json::{Value, json};

const TEXT: &str = "text/plain;charset=UTF-8";
/// BR and TiKV differ in the case of the rest.
const STORE_ERROR: &str = "brpb.streambackuperror";

pub(super) fn decode(value: &[u8]) -> Pause {
    let note: Value = serde_json::from_slice(value).unwrap_or_default();
    let field = |name| note.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    let time = field("operation_time").and_then(|text| text.parse::<jiff::Timestamp>().ok());
    let payload = field("payload").and_then(|text| BASE64_STANDARD.decode(text).ok());

    let mut pause = Pause::default();
    pause.is_error = field("severity") == Some("ERROR");
    pause.at = time.and_then(|time| time.try_into().ok());
    pause.host = field("operation_hostname").map(str::to_owned);
    pause.message = payload.zip(field("payload_type")).and_then(|(payload, media_type)| {
        match media_type.to_ascii_lowercase() {
            it if it.starts_with("text/plain") => {
                Some(without_queries(&String::from_utf8_lossy(&payload)))
            }
            it if it.ends_with(STORE_ERROR) => Some(describe_store_error(&payload)),
            _ => None,
        }
    });
    pause
}

/// Encodes the note of a pause that a failure caused.
pub(super) fn encode_error(host: &str, at: Timestamp, reason: &str) -> Result<String> {
    let time = jiff::Timestamp::try_from(at.to_system_time()).map_err(|error| {
        Error::with_source(ErrorKind::InvalidInput, format!("{at} is no date"), error)
    })?;
    let note = json!({
        "severity": "ERROR",
        "operation_hostname": host,
        "operation_pid": std::process::id(),
        "operation_time": time.to_string(),
        "payload_type": TEXT,
        "payload": BASE64_STANDARD.encode(reason),
    });
    Ok(note.to_string())
}

/// Puts a store's `StreamBackupError` into words.
pub(super) fn describe_store_error(value: &[u8]) -> String {
    match StreamBackupError::decode(value) {
        Ok(error) => {
            let message = gcutil::Redactable(without_queries(&error.error_message));
            format!("{}: {message}", error.error_code)
        }
        Err(_) => "an error that does not decode".to_owned(),
    }
}

/// A store's error may quote a URL of the external storage, whose query holds credentials.
fn without_queries(error: &str) -> String {
    let words = error.split(' ').map(|word| match word.split_once('?') {
        Some((url, query)) if query.contains('=') => format!("{url}?..."),
        _ => word.to_owned(),
    });
    words.collect::<Vec<_>>().join(" ")
}
