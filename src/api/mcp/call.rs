//! Runs one MCP tool call on a worker thread, and passes messages between that thread and the protocol thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ElicitRequestParams, ElicitResult, JsonObject,
    ProgressNotificationParam,
};
use rmcp::service::RequestContext;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot, watch};

use super::result;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::pipeline::stages::Pipeline;
use crate::text::words::grouped;

/// The function that implements one tool. It gets the call's arguments, and runs on a worker thread.
pub type Handler = fn(&Pipeline, JsonObject, &Client) -> Result<CallToolResult>;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
/// The size of a worker thread's stack. It is as large as a main thread's, since parsing a command recurses.
const STACK_SIZE: usize = 8 << 20;

/// A message from the worker thread: a question for the user, or the call's result.
pub enum Step {
    Ask(Question),
    Done(CallToolResult),
}

/// A question for the user. The tool call waits until it is answered or dropped.
pub struct Question {
    pub form: ElicitRequestParams,
    reply: oneshot::Sender<Option<ElicitResult>>,
}

impl Question {
    /// Passes the answer to the waiting call. `None` means that the client could not ask anyone.
    pub fn answer(self, answer: Option<ElicitResult>) {
        // Sending fails only if the call has ended, and then it needs no answer.
        let _ = self.reply.send(answer);
    }
}

/// A running tool call, as the protocol thread holds it. Dropping it cancels the work.
pub struct RunningTool {
    name: String,
    arguments: Option<JsonObject>,
    steps: mpsc::UnboundedReceiver<Step>,
    /// How many items the worker has finished, and their total.
    progress: watch::Receiver<(u64, u64)>,
    cancel: Arc<AtomicBool>,
    started: Instant,
}

/// The worker thread's handle on the client, through which it asks questions and reports progress.
pub struct Client {
    steps: mpsc::UnboundedSender<Step>,
    progress: watch::Sender<(u64, u64)>,
    pub cancel: Arc<AtomicBool>,
}

impl RunningTool {
    /// Starts `handler` on a new worker thread. Returns the running call, and the thread for the server to join.
    pub fn start(
        handler: Handler,
        pipeline: Arc<Pipeline>,
        request: &CallToolRequestParams,
    ) -> io::Result<(Self, JoinHandle<()>)> {
        let ((send_step, steps), (send_progress, progress)) =
            (mpsc::unbounded_channel(), watch::channel((0, 0)));
        let cancel = Arc::new(AtomicBool::new(false));
        let client = Client { steps: send_step, progress: send_progress, cancel: Arc::clone(&cancel) };
        let arguments = request.arguments.clone().unwrap_or_default();
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
            let result =
                handler(&pipeline, arguments, &client).unwrap_or_else(|error| result::failure(&error));
            // Sending fails only if the client has left.
            let _ = client.steps.send(Step::Done(result));
        })?;
        let (name, arguments) = (request.name.to_string(), request.arguments.clone());
        Ok((Self { name, arguments, steps, progress, cancel, started: Instant::now() }, worker))
    }

    /// Returns whether `request` has the same tool and arguments as this call.
    pub fn is_for(&self, request: &CallToolRequestParams) -> bool {
        self.name == request.name && self.arguments == request.arguments
    }

    pub fn cancel(&self) {
        self.cancel.store(true, Ordering::Relaxed);
    }

    /// Waits for the worker's next question or its result. Meanwhile it passes a cancellation from the client to the
    /// worker, and the worker's progress to the client.
    pub async fn next(&mut self, context: &RequestContext<RoleServer>) -> Step {
        loop {
            tokio::select! {
                step = self.steps.recv() => {
                    return step.unwrap_or_else(|| Step::Done(result::failure(&Error::new("the tool crashed"))));
                }
                () = context.ct.cancelled(), if !self.cancel.load(Ordering::Relaxed) => self.cancel(),
                () = tokio::time::sleep(PROGRESS_INTERVAL) => self.report_progress(context).await,
            }
        }
    }

    /// Sends a progress notice. MCP requires a number that grows with each notice, so the elapsed time is sent as that
    /// number, and the counts of items go in the text.
    async fn report_progress(&self, context: &RequestContext<RoleServer>) {
        let Some(token) = context.meta.get_progress_token() else { return };
        let seconds = self.started.elapsed().as_secs_f64();
        let message = match *self.progress.borrow() {
            (0, _) => format!("running for {seconds:.0} s"),
            (done, 0) => format!("{} so far", grouped(done)),
            (done, total) => format!("{} of {}", grouped(done), grouped(total)),
        };
        let notice = ProgressNotificationParam::new(token, seconds).with_message(message);
        context.peer.notify_progress(notice).await.or_log("report progress");
    }
}

impl Drop for RunningTool {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Client {
    /// Shows the user a form, and blocks until the answer comes. Returns `None` if nobody could be asked.
    pub fn ask(&self, form: ElicitRequestParams) -> Option<ElicitResult> {
        let (reply, answer) = oneshot::channel();
        self.steps.send(Step::Ask(Question { form, reply })).ok()?;
        answer.blocking_recv().ok().flatten()
    }

    /// Reports that `done` of `total` items are finished. `total` is 0 while it is not known.
    pub fn report_progress(&self, done: u64, total: u64) {
        self.progress.send_replace((done, total));
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }
}

/// Parses a tool's arguments. Null counts as absent, because models send it for arguments that they leave out.
pub fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    arguments.retain(|_, value| !value.is_null());
    serde_json::from_value(arguments.into())
        .map_err(|error| Error::of(ErrorKind::Input, format!("invalid arguments: {error}")))
}
