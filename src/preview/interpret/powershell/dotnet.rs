//! The .NET methods that change files, build paths or fetch code.

use super::{PowerShell, Value};
use crate::preview::Arg;
use crate::preview::interpret::windows::{child_path, local_path};
use crate::shell::powershell;
use crate::text::matching::one_of;

/// No method of these types changes a file.
const HARMLESS_TYPES: &str =
    "string math regex guid datetime timespan convert console int char text.encoding uri version";

impl PowerShell<'_> {
    /// Follows a static method, or a method of an object of which only the type is known.
    pub(super) fn static_method(&mut self, class: &str, name: &str, arguments: &[Value]) -> Option<Value> {
        let first = self.host.actions.len();
        let args: Vec<Arg> = arguments.iter().map(Value::to_arg).collect();
        Some(match (class, name, &args[..]) {
            ("io.file" | "io.directory" | "microsoft.visualbasic.fileio.filesystem", ..) => {
                return self.on_files(class, name, arguments);
            }
            ("io.fileinfo" | "io.directoryinfo", "new", [path]) => self.item_at(path),
            ("io.streamwriter", "new", [path, rest @ ..]) => {
                self.host.restate(
                    if rest.first().is_some_and(|it| it.text == "True") { "tee -a --" } else { "tee --" },
                    [local_path(path)],
                );
                Value::Type(class.into())
            }
            ("io.path", "combine" | "join", [start, rest @ ..]) => {
                let restarts = |part: &Arg| name == "combine" && local_path(part).bytes().starts_with(b"/");
                let join = |path: Arg, part: &Arg| {
                    if restarts(part) || path.text.is_empty() {
                        part.clone()
                    } else {
                        child_path(&path, part)
                    }
                };
                rest.iter().fold(start.clone(), join).into()
            }
            ("io.path", "getfullpath", [path]) => self.item_at(path).to_arg().into(),
            ("io.path", "getfilename", [path]) => path.with_text(local_path(path).last_part()).into(),
            ("io.path", "getdirectoryname", [path]) => local_path(path).parent()?.into(),
            ("io.path", "gettempfilename", []) => self.new_temp_file(),
            ("io.path", "gettemppath", []) => self.temp_folder().into(),
            ("string", "isnullorempty" | "isnullorwhitespace", [text]) => {
                Value::Bool(text.value()?.trim_ascii().is_empty())
            }
            ("environment", "getfolderpath", [folder]) => {
                self.special_folder(&folder.lossy().to_lowercase())?.into()
            }
            ("environment", "getenvironmentvariable", [name]) if name.known => {
                self.variable(&format!("env:{}", name.lossy()))
            }
            ("environment", "setenvironmentvariable", [name, _]) => {
                self.set_variable(&format!("env:{}", name.lossy()), arguments[1].clone());
                Value::Null
            }
            ("environment", "setenvironmentvariable", [name, value, _]) => {
                self.host.restate("setx", [name.clone(), value.clone()]);
                Value::Null
            }
            ("convert", "frombase64string", _) => {
                self.host.restate("base64 -d", []);
                self.output_since(first)
            }
            ("scriptblock", "create", [text]) => {
                match text.known.then(|| powershell::parse(&text.lossy()).ok()).flatten() {
                    Some(body) if self.host.count_bytes(text.text.len() * 8) => Value::Block(
                        powershell::ScriptBlock { body, written: text.lossy().into_owned() }.into(),
                    ),
                    _ => Value::derived(arguments),
                }
            }
            (_, "downloadstring" | "downloaddata" | "downloadfile", [address, file @ ..]) => {
                let saved = file.iter().take(1).flat_map(|file| [Arg::new("-o"), local_path(file)]);
                self.host.restate("curl", saved.chain([address.clone()]));
                self.output_since(first)
            }
            (_, "new", _) if !class.starts_with("io.") => Value::Type(class.into()),
            _ if one_of(class, HARMLESS_TYPES) => Value::derived(arguments),
            _ => return None,
        })
    }

    fn on_files(&mut self, class: &str, name: &str, arguments: &[Value]) -> Option<Value> {
        let first = self.host.actions.len();
        let paths: Vec<Arg> = arguments.iter().map(|argument| local_path(&argument.to_arg())).collect();
        let may_hold = |at: usize| arguments.get(at).is_some_and(|flag| flag.truth() != Some(false));
        let (program, count) = match name {
            "exists" => {
                return Some(
                    self.host.exists(paths.first()?).map_or_else(|| Value::derived([]), Value::Bool),
                );
            }
            "delete" if class == "io.directory" && !may_hold(1) => ("rmdir --", 1),
            "delete" if class == "io.file" => ("rm -f --", 1),
            "delete" | "deletefile" | "deletedirectory" => ("rm -r --", 1),
            "open"
                if paths
                    .get(1)
                    .is_some_and(|mode| one_of(&mode.lossy().to_lowercase(), "create truncate")) =>
            {
                ("tee --", 1)
            }
            "createdirectory" => ("mkdir -p --", 1),
            "writealltext" | "writealllines" | "writeallbytes" | "create" | "createtext" | "openwrite" => {
                ("tee --", 1)
            }
            "appendalltext" | "appendalllines" | "appendallbytes" | "appendtext" => ("tee -a --", 1),
            "readalltext" | "readalllines" | "readallbytes" | "readlines" | "openread" | "opentext" => {
                ("cat --", 1)
            }
            "move" => (if may_hold(2) { "mv -T --" } else { "mv -n -T --" }, 2),
            "replace" => ("mv -T --", 2),
            "copy" => (if may_hold(2) { "cp -T --" } else { "cp -n -T --" }, 2),
            _ => return None,
        };
        self.host.restate(program, paths.into_iter().take(count));
        Some(if name.starts_with("read") { self.output_since(first) } else { Value::Null })
    }

    /// Follows a method of a file, a folder, or an object that may be one.
    pub(super) fn file_method(&mut self, target: &Value, name: &str, arguments: &[Value]) -> Option<Value> {
        let is_folder = match target {
            Value::Item(item) => item.is_folder,
            Value::Text(text) if !text.known && name == "delete" => !arguments.is_empty(),
            Value::Text(text) if !text.known && name == "kill" => {
                self.host.restate("kill", [Arg::clone(text)]);
                return Some(Value::Null);
            }
            _ => return None,
        };
        let name = [("delete", "delete"), ("moveto", "move"), ("copyto", "copy")]
            .iter()
            .find(|(own, _)| *own == name)?
            .1;
        let arguments: Vec<Value> = [target].into_iter().chain(arguments).cloned().collect();
        self.on_files(if is_folder { "io.directory" } else { "io.file" }, name, &arguments)
    }

    pub(super) fn new_temp_file(&mut self) -> Value {
        let first = self.host.actions.len();
        self.host.restate("mktemp", []);
        self.output_since(first)
    }

    fn temp_folder(&self) -> Arg {
        let named = self.host.windows_variable("TEMP").or_else(|| self.host.windows_variable("TMPDIR"));
        child_path(&named.unwrap_or_else(|| Arg::new("/tmp")), &Arg::new(""))
    }

    fn special_folder(&self, name: &str) -> Option<Arg> {
        match name {
            "userprofile" => Some(self.home()),
            "desktop" => Some(child_path(&self.home(), &Arg::new("Desktop"))),
            "mydocuments" | "personal" => Some(child_path(&self.home(), &Arg::new("Documents"))),
            _ => None,
        }
    }
}
