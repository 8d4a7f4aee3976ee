//! SurrealDB: `/*` namespace `*` database `*` table, and a sign for what lies under each.
//!
//! Names end in a zero. Newer releases number namespaces, databases and indexes instead, in four
//! big-endian bytes, of which the first is zero in practice.

use super::reader::{Reader, Step, Stop, Text, is_text, require};

pub fn read(key: &mut Reader<'_>) -> Step {
    if key.eat("/!") {
        return read_root(key);
    }
    require(key.eat("/*"))?;
    let namespace = name_or_id(key)?;
    key.say_owner(format_args!("SurrealDB namespace {namespace}"));
    for level in ["database", "table"] {
        match key.one_of(&["*", "!", "&", "#"])? {
            "*" => name_or_id(key).map(|name| key.say(format_args!("{level} {name}")))?,
            sign => return read_leaf(key, sign),
        }
    }
    let sign = key.one_of(&["*", "!", "&", "+", "~"])?;
    // Under a table, this sign stands for references and not for access grants.
    if sign == "&" { read_record(key, "references to record") } else { read_leaf(key, sign) }
}

fn read_root(key: &mut Reader<'_>) -> Step {
    let code = key.rest;
    let kind = key.one_of(&["ac", "nd", "ni", "ns", "us"])?;
    // Two letters prove little, so the rest must have its exact form.
    match kind {
        "nd" => require(matches!(key.rest.len(), 16 | 24) && !is_text(key.rest))?,
        "ni" => key.end()?,
        _ => name(key).and_then(|_| key.end())?,
    }
    key.rest = code;
    key.say_owner("SurrealDB metadata");
    read_leaf(key, "!")
}

fn read_leaf(key: &mut Reader<'_>, sign: &str) -> Step {
    match sign {
        "*" => return read_record(key, "record"),
        "~" => return read_record(key, "edges of record"),
        "+" => name_or_id(key).map(|index| key.say(format_args!("index {index}")))?,
        "#" => key.say("change feed"),
        "&" => key.say("access grants"),
        _ => {
            let code: [u8; 2] = key.array()?;
            require(code.iter().all(u8::is_ascii_lowercase))?;
            key.say(format_args!("definition !{}", code.escape_ascii()));
            let name = name(key).map_err(|_| Stop::Unread)?;
            key.say(name);
        }
    }
    Ok(())
}

/// The tag for the id's type is four bytes in older releases, and one in newer ones.
fn read_record(key: &mut Reader<'_>, label: &str) -> Step {
    let id = if key.eat([0, 0, 0, 0]) || key.eat([2]) {
        key.ordered_i64()?.to_string()
    } else if key.eat([0, 0, 0, 1]) || key.eat([3]) {
        name(key).map_err(|_| Stop::Unread)?
    } else {
        return Err(Stop::Unread);
    };
    key.say(format_args!("{label} {id}"));
    Ok(())
}

fn name_or_id(key: &mut Reader<'_>) -> Step<String> {
    match key.rest {
        [0, ..] => Ok(format!("#{}", u32::from_be_bytes(key.array()?))),
        _ => name(key),
    }
}

fn name(key: &mut Reader<'_>) -> Step<String> {
    let length = key.rest.iter().position(|&byte| byte == 0).ok_or(Stop::Unread)?;
    let (name, rest) = key.rest.split_at(length);
    require(!name.is_empty() && is_text(name))?;
    key.rest = &rest[1..];
    Ok(Text(name).to_string())
}
