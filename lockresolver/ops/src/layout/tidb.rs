//! TiDB: `t`, a table's id, then `_r` and a row or `_i` and an index; or `m` and metadata.

use super::reader::{Reader, Step, Stop, Text, require};

/// Table ids, those of system tables too, are below 2^48 and have their sign flipped.
const TABLE_START: &[u8] = b"t\x80\0\0";

/// The high bits of an index's id mark the changes made while it is being built.
const INDEX_ID_MASK: i64 = (1 << 48) - 1;

/// An index has at most 16 columns, and the first few tell its entries apart.
const VALUES_SHOWN: usize = 4;

pub fn read(key: &mut Reader<'_>) -> Step {
    if key.rest.starts_with(TABLE_START) && key.eat("t") {
        read_table(key)
    } else {
        require(key.eat("m"))?;
        read_metadata(key)
    }
}

fn read_table(key: &mut Reader<'_>) -> Step {
    let table = key.ordered_i64()?;
    key.say_owner(format_args!("TiDB table {table}"));
    key.one_of(&["_"])?;
    if key.eat("i") {
        let index = key.ordered_i64()?;
        let stage = if index > INDEX_ID_MASK { "temporary " } else { "" };
        key.say(format_args!("{stage}index {}", index & INDEX_ID_MASK));
        read_values(key, "entry");
    } else if key.eat("r") {
        // A clustered key that is no integer is padded to nine bytes, to tell the two apart.
        match key.rest.len() {
            0 => key.say("rows"),
            8 => key.ordered_i64().map(|row| key.say(format_args!("row {row}")))?,
            _ => read_values(key, "row"),
        }
    }
    Ok(())
}

/// Reads columns up to the first whose type needs the table's schema.
fn read_values(key: &mut Reader<'_>, label: &str) {
    let mut values = Vec::new();
    while values.len() < VALUES_SHOWN {
        let before = key.rest;
        let Ok(value) = value(key) else {
            key.rest = before;
            break;
        };
        values.push(value);
    }
    if !values.is_empty() {
        key.say(format_args!("{label} ({})", values.join(", ")));
    }
}

fn value(key: &mut Reader<'_>) -> Step<String> {
    Ok(match key.array()? {
        [0] => "NULL".to_owned(),
        [1] => Text(&padded_bytes(key)?).to_string(),
        [3] => key.ordered_i64()?.to_string(),
        [4] => u64::from_be_bytes(key.array()?).to_string(),
        _ => return Err(Stop::Unread),
    })
}

fn read_metadata(key: &mut Reader<'_>) -> Step {
    // Any key may start with m, so nothing is claimed until a whole name has been seen.
    let after_m = key.rest;
    let name = padded_bytes(key)?;
    let after_name = std::mem::replace(&mut key.rest, after_m);
    key.say_owner("TiDB metadata");
    key.rest = after_name;
    key.say(Text(&name));
    key.one_of(&["\0\0\0\0\0\0\0"])?;
    match key.one_of(&["h", "H", "l", "L", "s", "S"])? {
        "h" => padded_bytes(key).map(|field| key.say(format_args!("field {}", Text(&field))))?,
        "l" => key.ordered_i64().map(|index| key.say(format_args!("item {index}")))?,
        "H" | "L" | "S" => key.say("header"),
        _ => key.say("value"),
    }
    key.end()
}

/// Reads groups of eight bytes, each followed by 0xFF less the number of zeros that pad it.
fn padded_bytes(key: &mut Reader<'_>) -> Step<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let [group @ .., marker] = key.array::<9>()?;
        let length = group.len().checked_sub(usize::from(!marker)).ok_or(Stop::Foreign)?;
        let (data, padding) = group.split_at(length);
        require(padding.iter().all(|&byte| byte == 0))?;
        bytes.extend_from_slice(data);
        if !padding.is_empty() {
            return Ok(bytes);
        }
    }
}
