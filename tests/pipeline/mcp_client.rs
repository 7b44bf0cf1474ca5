//! An MCP client for the tests, which uses the rmcp crate to talk to a real `guard mcp`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult,
    Implementation, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};

use crate::common::{GUARD, Scratch};

/// The two generations of the protocol: before 2026-07-28, and from then on.
#[derive(Debug, Clone, Copy)]
pub enum Protocol {
    Old,
    New,
}

pub const BOTH: [Protocol; 2] = [Protocol::Old, Protocol::New];

type Answer = Box<dyn FnOnce() -> Value + Send>;

#[derive(Clone)]
pub struct User {
    protocol: Protocol,
    elicitation: bool,
    answers: Arc<Mutex<VecDeque<Answer>>>,
    pub questions: Arc<Mutex<Vec<String>>>,
    pub progress: Arc<Mutex<Vec<f64>>>,
}

impl ClientHandler for User {
    fn get_info(&self) -> ClientConfig {
        let capabilities = if self.elicitation { json!({"elicitation": {}}) } else { json!({}) };
        let capabilities: ClientCapabilities = serde_json::from_value(capabilities).unwrap();
        ClientConfig::new(capabilities, Implementation::new("test", "1")).with_protocol_version(
            match self.protocol {
                Protocol::Old => ProtocolVersion::V_2025_06_18,
                Protocol::New => ProtocolVersion::V_2026_07_28,
            },
        )
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let message = json!(request)["message"].as_str().unwrap().to_owned();
        self.questions.lock().unwrap().push(message);
        let answer = self.answers.lock().unwrap().pop_front();
        let answer = answer.ok_or_else(|| ErrorData::internal_error("no question was expected", None))?;
        Ok(serde_json::from_value(answer()).unwrap())
    }

    async fn on_progress(
        &self,
        notice: ProgressNotificationParam,
        _context: NotificationContext<RoleClient>,
    ) {
        self.progress.lock().unwrap().push(notice.progress);
    }
}

pub struct Client {
    pub service: RunningService<RoleClient, User>,
    pub user: User,
    pub server_pid: u32,
}

impl Client {
    pub async fn start(scratch: &Scratch, protocol: Protocol, elicitation: bool, flags: &[&str]) -> Self {
        let mut command = scratch.command(GUARD);
        command.arg("mcp").args(flags).env("SOME_TOKEN", "s3cr3t");
        Self::connect(command, protocol, elicitation).await
    }

    pub async fn connect(command: std::process::Command, protocol: Protocol, elicitation: bool) -> Self {
        let transport = TokioChildProcess::new(tokio::process::Command::from(command)).unwrap();
        let server_pid = transport.id().unwrap();
        let (answers, questions, progress) = Default::default();
        let user = User { protocol, elicitation, answers, questions, progress };
        let lifecycle = match protocol {
            Protocol::Old => ClientLifecycleMode::Initialize,
            Protocol::New => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        };
        Self {
            service: user.clone().serve_with_lifecycle(transport, lifecycle).await.unwrap(),
            user,
            server_pid,
        }
    }

    pub fn will_answer(&self, answer: Value) -> &Self {
        self.will_answer_with(|| answer)
    }

    pub fn will_answer_with(&self, answer: impl FnOnce() -> Value + Send + 'static) -> &Self {
        self.user.answers.lock().unwrap().push_back(Box::new(answer));
        self
    }

    pub fn last_question(&self) -> String {
        self.user.questions.lock().unwrap().last().unwrap().clone()
    }

    /// Calls `tool`, and returns the JSON that a model would read, with the field `is_error` added.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let result = self.service.call_tool(request(tool, arguments)).await.unwrap();
        let mut read: Value = serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap();
        assert_eq!(Some(&read), result.structured_content.as_ref());
        read["is_error"] = json!(result.is_error);
        read
    }

    pub async fn exec(&self, command: &str) -> Value {
        self.call("exec", json!({"command": command})).await
    }
}

pub fn request(tool: &'static str, arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments).unwrap())
}

pub fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}
