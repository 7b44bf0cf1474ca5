//! Reads a tool's output on a thread of its own, so that the tool goes on while guard stores what it has printed.

use std::io::{self, BufRead, Cursor, Read};
use std::process::ChildStdout;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use crate::platform::ipc::enlarge_pipe;

/// The size of the blocks in which the reading thread passes output on.
const BLOCK: usize = 512 << 10;
/// The most blocks that wait in memory.
const BLOCKS_WAITING: usize = 16;

/// How long the reading thread lets the pipe fill between reads. A dump tool writes 4 KB at a time, and waking the
/// reader for each write would cost more than storing the bytes.
const PAUSE: Duration = Duration::from_micros(400);
/// The size to which the pipe is enlarged, so that the tool does not block while the reading thread pauses.
const LARGE_PIPE: usize = 1 << 20;

/// A reader of a tool's output, fed by a background thread. A read fails with `TimedOut` if no block arrives within
/// `timeout`.
pub struct ReadAhead {
    blocks: Receiver<io::Result<Vec<u8>>>,
    /// The channel that returns used blocks to the reading thread, for reuse.
    spares: Sender<Vec<u8>>,
    current: Cursor<Vec<u8>>,
    timeout: Duration,
}

impl ReadAhead {
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        mut output: ChildStdout,
        timeout: Duration,
    ) -> Self {
        let ((sender, blocks), (spares, used)) = (mpsc::sync_channel(BLOCKS_WAITING), mpsc::channel());
        scope.spawn(move || {
            // The first block is read without pauses, so that a short answer is never delayed.
            let mut pauses = false;
            loop {
                let block = fill(used.try_recv().unwrap_or_default(), &mut output, pauses);
                let is_full = block.as_ref().is_ok_and(|block| block.len() == BLOCK);
                if sender.send(block).is_err() || !is_full {
                    break;
                }
                pauses = pauses || enlarge_pipe(&output, LARGE_PIPE);
            }
        });
        Self { blocks, spares, current: Cursor::default(), timeout }
    }
}

/// Reads a whole block, or less at the end of the output.
fn fill(mut block: Vec<u8>, output: &mut ChildStdout, pauses: bool) -> io::Result<Vec<u8>> {
    block.resize(BLOCK, 0);
    let mut filled = 0;
    while filled < BLOCK {
        match output.read(&mut block[filled..]) {
            Ok(0) => break,
            Ok(length) => filled += length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        if pauses && filled < BLOCK {
            thread::sleep(PAUSE);
        }
    }
    block.truncate(filled);
    Ok(block)
}

impl BufRead for ReadAhead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.current.fill_buf()?.is_empty() {
            let next = match self.blocks.recv_timeout(self.timeout) {
                Ok(block) => Cursor::new(block?),
                Err(RecvTimeoutError::Timeout) => return Err(io::ErrorKind::TimedOut.into()),
                Err(RecvTimeoutError::Disconnected) => break,
            };
            // Sending fails only if the reading thread has finished.
            let _ = self.spares.send(std::mem::replace(&mut self.current, next).into_inner());
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.current.consume(amount);
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}
