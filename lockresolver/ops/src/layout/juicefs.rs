//! JuiceFS: the path of the volume's address, `0xFD`, a kind, and that kind's fields.
//!
//! Inodes are little-endian, and every other number is big-endian.

use super::reader::{Reader, Step, Stop, Text, is_text, require};

const SEPARATOR: u8 = 0xFD;

/// Bounds the search for the separator.
const LONGEST_PATH: usize = 255;

/// Inodes, slices and sessions are counted up from 1, so a number above this is something else.
const LARGEST_COUNT: u64 = 1 << 48;

/// The trash's directories are counted up from here.
const FIRST_TRASH_INODE: u64 = 0x7FFF_FFFF_1000_0000;

const KINDS: [&str; 20] = [
    "A", "C", "D", "F", "K", "L", "N", "P", "QD", "QG", "QU", "R", "SE", "SH", "SI", "SS", "U",
    "XKD", "XLOG", "setting",
];

pub fn read(key: &mut Reader<'_>) -> Step {
    let length = key.rest.iter().take(LONGEST_PATH + 1).position(|&byte| byte == SEPARATOR);
    let (path, rest) = key.rest.split_at(length.ok_or(Stop::Foreign)?);
    require(is_text(path))?;
    key.rest = &rest[1..];
    key.say_owner(format_args!("JuiceFS volume {}", Text(path)));
    match read_kind(key) {
        // Too little is left to tell by, and a hash can start with a letter or two and 0xFD.
        Err(Stop::Unread) if path.len() < 3 => Err(Stop::Foreign),
        other => other,
    }
}

fn read_kind(key: &mut Reader<'_>) -> Step {
    let words = match key.one_of(&KINDS)? {
        "A" => return read_inode_part(key),
        "C" => {
            let name = key.rest;
            key.one_of(&["next", "last", "used", "total", "aclMaxId", "krbTokenMaxId"])?;
            require(key.remainder().iter().all(u8::is_ascii_alphanumeric))?;
            format!("counter {}", Text(name))
        }
        "D" => format!("inode {}, pending deletion of {} bytes", inode(key)?, wide(key)?),
        "F" => format!("inode {}, flocks", inode(key)?),
        "K" => format!("references to slice {} of {} bytes", count(key)?, narrow(key)?),
        "L" => format!("slices delayed at Unix time {}, id {}", count(key)?, count(key)?),
        "N" => format!("detached inode {}", inode(key)?),
        "P" => format!("inode {}, POSIX locks", inode(key)?),
        "QD" => format!("directory inode {}, quota", inode(key)?),
        "QG" => format!("quota of group {}", count(key)?),
        "QU" => format!("quota of user {}", count(key)?),
        "R" => format!("ACL {}", narrow(key)?),
        "SE" => format!("session {}, expiry", count(key)?),
        "SH" => format!("session {}, heartbeat", count(key)?),
        "SI" => format!("session {}, details", count(key)?),
        "SS" => format!("session {}, open deleted inode {}", count(key)?, inode(key)?),
        "U" => format!("directory inode {}, usage", inode(key)?),
        "XKD" => format!("delegation token {}", narrow(key)?),
        "XLOG" => {
            key.say("changelog");
            return Ok(());
        }
        _ => "settings".to_owned(),
    };
    key.say(words);
    key.end()
}

fn read_inode_part(key: &mut Reader<'_>) -> Step {
    let number = inode(key)?;
    let is_directory = key.rest.starts_with(b"D");
    key.say(format_args!("{}inode {number}", if is_directory { "directory " } else { "" }));
    let words = match key.one_of(&["C", "D", "I", "P", "S", "X"])? {
        "C" => format!("chunk {}", narrow(key)?),
        "D" if key.rest.is_empty() => "entries".to_owned(),
        "D" => format!("entry {}", Text(key.remainder())),
        "I" => "attributes".to_owned(),
        "P" => format!("parent {}", inode(key)?),
        "S" => "symlink target".to_owned(),
        _ => format!("xattr {}", Text(key.remainder())),
    };
    key.say(words);
    key.end()
}

fn inode(key: &mut Reader<'_>) -> Step<u64> {
    let inode = u64::from_le_bytes(key.array()?);
    let count = inode.checked_sub(FIRST_TRASH_INODE).unwrap_or(inode);
    require(count < LARGEST_COUNT).map(|()| inode)
}

fn count(key: &mut Reader<'_>) -> Step<u64> {
    require(key.rest.iter().take(2).all(|&byte| byte == 0))?;
    wide(key)
}

fn wide(key: &mut Reader<'_>) -> Step<u64> {
    key.array().map(u64::from_be_bytes)
}

fn narrow(key: &mut Reader<'_>) -> Step<u32> {
    key.array().map(u32::from_be_bytes)
}
