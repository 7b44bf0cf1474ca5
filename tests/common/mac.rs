//! Makes Linux answer a few calls as macOS is documented to, so that the routes that a Mac takes are tested on both.

/// Runs `test` where the processes that it starts cannot trap system calls, adopt orphans or make a socket with
/// `mknod`, and where `SEEK_DATA` from inside a file finds no more data.
#[cfg(target_os = "linux")]
pub fn like_a_mac(test: impl FnOnce() + Send) {
    use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    };

    let argument = |index, test, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64).unwrap()
    };
    let refuse = |call: i64, conditions: Vec<SeccompCondition>, error: i32| {
        let rules = [(call, vec![SeccompRule::new(conditions).unwrap()])].into();
        let (refusal, machine) =
            (SeccompAction::Errno(error as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
    };
    // A filter binds the thread that installs it for good, so the test gets a thread of its own.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let is_socket = argument(2, MaskedEq(libc::S_IFMT.into()), libc::S_IFSOCK as i32);
            refuse(libc::SYS_mknodat, vec![is_socket], libc::EPERM);
            refuse(libc::SYS_lseek, vec![argument(2, Eq, libc::SEEK_DATA), argument(1, Ne, 0)], libc::ENXIO);
            refuse(libc::SYS_prctl, vec![argument(0, Eq, libc::PR_SET_CHILD_SUBREAPER)], libc::EINVAL);
            refuse(
                libc::SYS_seccomp,
                vec![argument(0, Eq, libc::SECCOMP_SET_MODE_FILTER as i32)],
                libc::ENOSYS,
            );
            test();
        });
    });
}

#[cfg(not(target_os = "linux"))]
pub fn like_a_mac(test: impl FnOnce() + Send) {
    test();
}
