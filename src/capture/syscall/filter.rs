//! The BPF program that picks out the calls which change files.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

use super::calls::{NATIVE_ARCH, SYSCALLS, When};
use crate::sys::seccomp::Instruction;

const NUMBER: u32 = 0;
const ARCH: u32 = 4;
/// The low half of each argument comes first on every supported architecture.
const ARGS: u32 = 16;
/// Marks the calls of the x32 ABI.
const X32_BIT: u32 = 0x4000_0000;

const ALLOW: Instruction = finish(libc::SECCOMP_RET_ALLOW);
const NOTIFY: Instruction = finish(libc::SECCOMP_RET_USER_NOTIF);
const ABSENT: Instruction = finish(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);

const fn finish(action: u32) -> Instruction {
    Instruction { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}

fn load(offset: u32) -> Instruction {
    Instruction { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Skips `yes` instructions if the test holds, else `no`.
fn jump(test: u32, k: u32, yes: usize, no: usize) -> Instruction {
    debug_assert!(yes.max(no) <= u8::MAX.into());
    Instruction { code: (BPF_JMP | test) as u16, jt: yes as u8, jf: no as u8, k }
}

/// Every call of another architecture goes to the supervisor. That slows 32-bit programs, which are rare,
/// and halves the time that every command waits for this program to be compiled.
pub fn program() -> Vec<Instruction> {
    let mut calls: Vec<(u32, When)> =
        SYSCALLS.iter().filter_map(|call| Some((call.native?, call.when))).collect();
    calls.sort_unstable_by_key(|(number, _)| *number);
    // Neighbours that are treated alike share one range, which keeps the program quick to install.
    let mut ranges: Vec<(u32, Option<When>)> = vec![(0, None)];
    for (number, when) in calls {
        ranges.pop_if(|(start, _)| *start == number);
        if !matches!((ranges.last(), when), (Some((_, Some(When::Always))), When::Always)) {
            ranges.push((number, Some(when)));
        }
        ranges.push((number + 1, None));
    }
    ranges.push((X32_BIT, Some(When::Absent)));
    [vec![load(ARCH), jump(BPF_JEQ, NATIVE_ARCH, 1, 0), NOTIFY, load(NUMBER)], search(&ranges)].concat()
}

/// A binary search over ranges of call numbers, each given by its start.
fn search(ranges: &[(u32, Option<When>)]) -> Vec<Instruction> {
    let [(_, when)] = ranges else {
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let low = search(low);
        return [vec![jump(BPF_JGE, high[0].0, low.len(), 0)], low, search(high)].concat();
    };
    match *when {
        None => vec![ALLOW],
        Some(When::Always) => vec![NOTIFY],
        Some(When::Absent) => vec![ABSENT],
        Some(When::AnyBit(arg, mask)) => {
            vec![load(ARGS + 8 * arg), jump(BPF_JSET, mask, 1, 0), ALLOW, NOTIFY]
        }
        Some(When::OneOf(arg, values)) => {
            let tests =
                values.iter().enumerate().map(|(at, value)| jump(BPF_JEQ, *value, values.len() - at, 0));
            [load(ARGS + 8 * arg)].into_iter().chain(tests).chain([ALLOW, NOTIFY]).collect()
        }
    }
}
