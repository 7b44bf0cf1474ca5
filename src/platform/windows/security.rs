//! The current user's identity, and the access list that keeps other users out of a folder.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::{ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED, ERROR_SUCCESS, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation,
    PROTECTED_DACL_SECURITY_INFORMATION, PSID, SetFileSecurityW, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::paths::literal;
use super::{check, error_of, is_one_of, own, wide};

/// The security identifiers of the system and of the administrators. They can read any file anyway, as root can on
/// Unix.
const PRIVILEGED: [&str; 2] = ["S-1-5-18", "S-1-5-32-544"];

/// Memory that a Windows call has allocated, and that its caller must free with `LocalFree`.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or came from a call whose documentation says to use `LocalFree`.
        unsafe { LocalFree(self.0) };
    }
}

/// Returns the security identifier of the user that this process runs as, such as `S-1-5-21-…-1001`.
pub fn current_user() -> Option<&'static str> {
    fn ask() -> io::Result<String> {
        // The buffer is aligned for the structure, and has room for the longest identifier behind it.
        let (mut token, mut buffer, mut length) = (null_mut(), [0_usize; 32], 0);
        // SAFETY: the first call gives a new handle, and the second writes at most the buffer's size. The
        // buffer then starts with a `TOKEN_USER`, which points to an identifier inside it.
        unsafe {
            check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
            let (token, size) = (own(token)?, size_of_val(&buffer) as u32);
            check(GetTokenInformation(
                token.as_raw_handle(),
                TokenUser,
                buffer.as_mut_ptr().cast(),
                size,
                &mut length,
            ))?;
            text_of((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
        }
    }
    static ANSWER: LazyLock<Option<String>> = LazyLock::new(|| ask().ok());
    ANSWER.as_deref()
}

/// Returns a security identifier in its text form, such as `S-1-5-18`.
///
/// # Safety
///
/// `identifier` must point to a valid security identifier.
unsafe fn text_of(identifier: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success the call gives a string that ends in a NUL.
    unsafe {
        check(ConvertSidToStringSidW(identifier, &mut text))?;
        let _text = Allocated(text.cast());
        let length = (0..).take_while(|at| *text.add(*at) != 0).count();
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(text, length)))
    }
}

/// Gives `folder` an access control list that keeps other users out, and that new files in it inherit. On FAT, which
/// has no such lists, this does nothing.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let user = current_user().ok_or_else(|| io::Error::other("cannot tell which user this is"))?;
    // This string, in Windows' Security Descriptor Definition Language, inherits nothing from the parent folder, and
    // gives the user and the system full access to the folder and its contents.
    let rules = wide(format!("D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)"))?;
    let (path, mut descriptor) = (wide(&*literal(folder))?, Allocated(null_mut()));
    let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: both strings end in a NUL, and the first call gives the descriptor that the second reads.
    let outcome = unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        ))?;
        check(SetFileSecurityW(path.as_ptr(), parts, descriptor.0))
    };
    outcome.or_else(|error| {
        if is_one_of(&error, &[ERROR_NOT_SUPPORTED, ERROR_INVALID_FUNCTION]) { Ok(()) } else { Err(error) }
    })
}

/// Returns whether the access control list of `folder` admits only this user, the system and the administrators.
pub fn is_private(folder: &Path) -> io::Result<bool> {
    const ACCESS_ALLOWED: u8 = 0;
    let (path, mut descriptor, mut list) = (wide(&*literal(folder))?, Allocated(null_mut()), null_mut());
    // SAFETY: the path ends in a NUL. The list and its entries lie in the descriptor, which outlives their use,
    // and an entry that allows access ends in a security identifier.
    unsafe {
        match GetNamedSecurityInfoW(
            path.as_ptr(),
            SE_FILE_OBJECT,
            DACL_SECURITY_INFORMATION,
            null_mut(),
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor.0,
        ) {
            // With no list at all, everyone has access.
            ERROR_SUCCESS if list.is_null() => return Ok(false),
            ERROR_SUCCESS => {}
            failure => return Err(error_of(failure)),
        }
        for number in 0..(*list).AceCount {
            let mut entry = null_mut();
            check(GetAce(list, number.into(), &mut entry))?;
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            if (*entry).Header.AceType == ACCESS_ALLOWED {
                let who = text_of((&raw mut (*entry).SidStart).cast())?;
                if Some(&*who) != current_user() && !PRIVILEGED.contains(&&*who) {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}
