//! The seccomp filter, a BPF program that picks out the system calls which change files.

use libc::{BPF_JEQ, BPF_JGE, BPF_JSET};

use crate::platform::bpf::{
    ALLOW, Instruction, LOAD_ARCH, LOAD_NUMBER, NATIVE_ARCH, NOTIFY, X32_BIT, fail, jump, load_argument,
};
use crate::platform::calls::{SYSCALLS, TrapCondition};

/// Builds the seccomp filter. It hands every system call of another architecture to the supervisor, instead of listing
/// that architecture's calls too. That slows 32-bit programs, which are rare, and halves the time that the kernel takes
/// to compile the filter for every command.
pub fn program() -> Vec<Instruction> {
    let mut calls: Vec<(u32, TrapCondition)> =
        SYSCALLS.iter().filter_map(|call| Some((call.native?, call.when))).collect();
    calls.sort_unstable_by_key(|(number, _)| *number);
    // Neighbouring call numbers that are treated alike share one range, which keeps the filter quick to install.
    let mut ranges: Vec<(u32, Option<TrapCondition>)> = vec![(0, None)];
    for (number, when) in calls {
        ranges.pop_if(|(start, _)| *start == number);
        if !matches!((ranges.last(), when), (Some((_, Some(TrapCondition::Always))), TrapCondition::Always)) {
            ranges.push((number, Some(when)));
        }
        ranges.push((number + 1, None));
    }
    ranges.push((X32_BIT, Some(TrapCondition::Absent)));
    [vec![LOAD_ARCH, jump(BPF_JEQ, NATIVE_ARCH, 1, 0), NOTIFY, LOAD_NUMBER], search(&ranges)].concat()
}

/// Returns BPF code that does a binary search over ranges of system call numbers. Each range is given by its first
/// number.
fn search(ranges: &[(u32, Option<TrapCondition>)]) -> Vec<Instruction> {
    let [(_, when)] = ranges else {
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let low = search(low);
        return [vec![jump(BPF_JGE, high[0].0, low.len(), 0)], low, search(high)].concat();
    };
    match *when {
        None => vec![ALLOW],
        Some(TrapCondition::Always) => vec![NOTIFY],
        Some(TrapCondition::Absent) => vec![fail(libc::ENOSYS)],
        Some(TrapCondition::AnyBit(arg, mask)) => {
            vec![load_argument(arg), jump(BPF_JSET, mask, 1, 0), ALLOW, NOTIFY]
        }
        Some(TrapCondition::OneOf(arg, values)) => {
            let tests =
                values.iter().enumerate().map(|(at, value)| jump(BPF_JEQ, *value, values.len() - at, 0));
            [load_argument(arg)].into_iter().chain(tests).chain([ALLOW, NOTIFY]).collect()
        }
    }
}
