//! The MCP server. The protocol runs on one thread, and each tool call on a thread of its own.

mod call;
mod form;
mod handlers;
mod history;
mod result;
mod undoing;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, Implementation, InputRequest,
    InputRequiredResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities,
    ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use self::call::{Question, RunningTool, Step};
use super::tools::{self, Dialect};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::pipeline::stages::Pipeline;
use crate::platform::signals;

/// How long a suspended tool call waits for the client to call again with the user's answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3600);
/// The key that pairs guard's question, in a result's `inputRequests`, with the answer in the client's
/// `inputResponses`.
const QUESTION_KEY: &str = "approval";

/// Serves MCP on stdin and stdout until the client disconnects or a signal arrives, and then ends the commands that are
/// still running.
pub fn serve(mut pipeline: Pipeline) -> Result<()> {
    pipeline.session.get_or_insert_with(|| format!("mcp-{:08x}", fastrand::u32(..)).into());
    let definitions = Value::from(tools::definitions(Dialect::Mcp, &pipeline.config));
    let server = Arc::new(Server {
        tools: serde_json::from_value(definitions).context(|| "cannot define the tools")?,
        pipeline: Arc::new(pipeline),
        waiting: Arc::default(),
        workers: Mutex::default(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.context(|| "cannot start the MCP server")?;
    let interrupted = signals::catch_interrupts();
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = serve_client(Arc::clone(&server)) => outcome,
            () = until_set(interrupted) => Ok(()),
        }
    });
    // The runtime is not waited for, since its thread that reads stdin may never return. Dropping the waiting
    // calls cancels them.
    runtime.shutdown_background();
    locked(&server.waiting).clear();
    for worker in locked(&server.workers).drain(..) {
        if worker.join().is_err() {
            log::debug!("a tool call panicked");
        }
    }
    outcome
}

async fn serve_client(server: Arc<Server>) -> Result<()> {
    match server.serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).context(|| "the MCP server failed"),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => {
            Err(Error::of(ErrorKind::Input, format!("the MCP client did not open a session: {error}"))
                .with_hint(
                    "`guard mcp` must be started by an MCP client; in a script, use `guard exec --json`",
                ))
        }
    }
}

async fn until_set(flag: &AtomicBool) {
    while !flag.load(Ordering::Relaxed) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Server {
    pipeline: Arc<Pipeline>,
    tools: Vec<Tool>,
    /// The suspended calls, each with its question. The key is the handle that the client must send back with the
    /// answer.
    waiting: Arc<Mutex<HashMap<String, (RunningTool, Question)>>>,
    workers: Mutex<Vec<JoinHandle<()>>>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = format!(
            "guard runs shell commands and file plans so that their changes to files can be undone. Commands \
             start in {}. After a mistake, call rollback or undo instead of rebuilding files by hand.",
            self.pipeline.config.places.cwd.display()
        );
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("guard", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut call = match &request.request_state {
            None => self.start(&request)?,
            Some(handle) => match self.resume(handle, &request) {
                Some(call) => call,
                None => {
                    let expired = Error::of(ErrorKind::NotFound, "that question is no longer open")
                        .with_hint("call the tool again");
                    return Ok(result::failure(&expired).into());
                }
            },
        };
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        let can_ask = elicitation.is_some_and(|modes| modes.supports_form());
        // From MCP version 2026-07-28 on, a server sends no requests. It returns its question, and the client calls
        // again with the answer.
        let asks_by_returning = context
            .protocol_version()
            .is_some_and(|used| used.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        loop {
            match call.next(&context).await {
                Step::Done(result) => return Ok(result.into()),
                Step::Ask(question) if !can_ask => question.answer(None),
                Step::Ask(question) if asks_by_returning => return Ok(self.suspend(call, question).into()),
                Step::Ask(question) => tokio::select! {
                    answer = context.peer.create_elicitation(question.form.clone()) => question.answer(answer.ok()),
                    () = context.ct.cancelled() => call.cancel(),
                },
            }
        }
    }
}

impl Server {
    fn start(&self, request: &CallToolRequestParams) -> Result<RunningTool, ErrorData> {
        let handler = handlers::find(&request.name).ok_or_else(|| {
            ErrorData::invalid_params(format!("guard has no tool named {}", request.name), None)
        })?;
        let (call, worker) = RunningTool::start(handler, Arc::clone(&self.pipeline), request)
            .map_err(|error| ErrorData::internal_error(format!("cannot start a thread: {error}"), None))?;
        let mut workers = locked(&self.workers);
        workers.retain(|worker| !worker.is_finished());
        workers.push(worker);
        Ok(call)
    }

    /// Suspends a call until the client calls again with the answer. The call's state stays on the server, so a client
    /// can answer only the question that it was asked, and only once.
    fn suspend(&self, call: RunningTool, question: Question) -> InputRequiredResult {
        let handle = format!("{:032x}", fastrand::u128(..));
        let asked = InputRequest::Elicitation(ElicitRequest::new(question.form.clone()));
        locked(&self.waiting).insert(handle.clone(), (call, question));
        let (waiting, expiring) = (Arc::clone(&self.waiting), handle.clone());
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_TIMEOUT).await;
            locked(&waiting).remove(&expiring);
        });
        InputRequiredResult::new(Some([(QUESTION_KEY.to_owned(), asked)].into()), Some(handle))
    }

    /// Passes the answer in `request` to the suspended call with this handle, and returns that call. Returns `None` if
    /// the handle is unknown or belongs to a different call.
    fn resume(&self, handle: &str, request: &CallToolRequestParams) -> Option<RunningTool> {
        let (call, question) =
            locked(&self.waiting).remove(handle).filter(|(call, _)| call.is_for(request))?;
        let answer = request.input_responses.as_ref().and_then(|answers| answers.get(QUESTION_KEY));
        question.answer(answer.and_then(|answer| serde_json::from_value(answer.clone()).ok()));
        Some(call)
    }
}
