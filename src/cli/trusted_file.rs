//! Reads a settings file only if no other user can modify it, because it could redirect the node's credentials to
//! another host.

use std::ffi::CStr;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::Result;

/// The same limit as in Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UntrustedFile {
    #[error(
        "it, or a symbolic link to it, is owned by another user (uid {0}). If you trust it, use a copy that you own"
    )]
    ForeignOwner(u32),
    #[error("other users can write to it (mode {0:o}). If you trust its content, run `chmod go-w` on it")]
    WritableByOthers(u32),
}

/// Fails with [`UntrustedFile`] unless the file and each symbolic link to it are owned by this user or root, and no
/// other user can write to the file.
pub fn read_trusted_file(path: &Path) -> Result<Vec<u8>> {
    let mut current_path = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        check_owner(fs::symlink_metadata(&current_path)?.uid())?;
        let Ok(target) = fs::read_link(&current_path) else { break };
        current_path.pop();
        current_path.push(target);
    }
    // The path may have been replaced since it was checked, so the open file is checked too. O_NONBLOCK prevents
    // blocking on a FIFO.
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    check_owner(metadata.uid())?;
    if is_writable_by_others(&file, &metadata) {
        return Err(UntrustedFile::WritableByOthers(metadata.mode() & 0o777).into());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_owner(owner_uid: u32) -> Result<(), UntrustedFile> {
    let is_trusted = owner_uid == 0 || owner_uid == rustix::process::geteuid().as_raw();
    if is_trusted { Ok(()) } else { Err(UntrustedFile::ForeignOwner(owner_uid)) }
}

fn is_writable_by_others(file: &File, metadata: &Metadata) -> bool {
    // With an access control list, the group bits are the mask of its entries.
    let has_acl = || rustix::fs::fgetxattr(file, "system.posix_acl_access", &mut [0u8; 0]).is_ok();
    let is_group_shared = || has_acl() || !is_private_group(metadata.uid(), metadata.gid());
    metadata.mode() & 0o002 != 0 || (metadata.mode() & 0o020 != 0 && is_group_shared())
}

/// Whether `uid` is the only member of `gid`. Systems with such per-user groups create files with mode 664.
#[expect(unsafe_code, reason = "the standard library cannot query the user and group databases")]
fn is_private_group(uid: u32, gid: u32) -> bool {
    // SAFETY: no other thread runs yet, so the static results stay valid. `gr_mem` ends with a null pointer.
    unsafe {
        let (Some(user), Some(group)) = (libc::getpwuid(uid).as_ref(), libc::getgrgid(gid).as_ref()) else {
            return uid == gid;
        };
        let is_user_name = |name| CStr::from_ptr(name) == CStr::from_ptr(user.pw_name);
        let mut members =
            (0..).map(|index| group.gr_mem.add(index).read_unaligned()).take_while(|name| !name.is_null());
        is_user_name(group.gr_name) && members.all(|name| is_user_name(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_owner_accepts_only_current_user_and_root() {
        let own_uid = rustix::process::geteuid().as_raw();
        let results = [0, own_uid, own_uid + 1].map(check_owner);
        assert_eq!(results, [Ok(()), Ok(()), Err(UntrustedFile::ForeignOwner(own_uid + 1))]);
    }
}
