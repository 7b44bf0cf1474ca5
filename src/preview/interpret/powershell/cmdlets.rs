//! The table of the cmdlets that the preview can simulate, with their aliases and parameters.

use super::binding::CmdletCall;
use super::{dotnet, file_cmdlets, items, pipeline_cmdlets, startup, variables, web};
use crate::preview::interpret::Interpreter;
use crate::preview::interpret::powershell_state::value::Value;
use crate::text::matching::one_of;

/// One row of the table: a cmdlet's names, its parameters, and the function that predicts it.
pub struct Cmdlet {
    /// The cmdlet's full name and then its aliases, in lower case.
    names: &'static str,
    /// The cmdlet's parameters, in the form that [`BoundParameters::new`](super::binding::BoundParameters::new) takes.
    pub signature: &'static str,
    pub run: fn(&mut Interpreter, &CmdletCall) -> Vec<Value>,
}

impl Cmdlet {
    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or(self.names)
    }
}

const fn cmdlet(
    names: &'static str,
    signature: &'static str,
    run: fn(&mut Interpreter, &CmdletCall) -> Vec<Value>,
) -> Cmdlet {
    Cmdlet { names, signature, run }
}

/// Builds the signature of a cmdlet that works on paths, from its positional parameters, the parameters that all such
/// cmdlets share, and its other parameters.
macro_rules! on_paths {
    ($positional:literal, $own:literal) => {
        concat!($positional, " literalpath|pspath|lp= force filter= include= exclude= credential= ", $own)
    };
}

const SET_CONTENT_PARAMETERS: &str =
    on_paths!("path# value#", "passthru nonewline encoding= asbytestream stream=");

const OUT_FILE_PARAMETERS: &str = "filepath|path# literalpath|pspath|lp= inputobject= encoding= append force noclobber|nooverwrite width= \
    nonewline variable= delimiter= depth= notypeinformation|nti";

const WEB_REQUEST_PARAMETERS: &str = "uri# method= custommethod|cm= body= form= infile= outfile= headers= contenttype= useragent= credential= \
    token= authentication= timeoutsec= proxy= websession= sessionvariable|sv= maximumredirection= usebasicparsing passthru";

const ITEM_PROPERTY_PARAMETERS: &str = on_paths!("path# name# value#", "propertytype|type=");

#[rustfmt::skip]
const CMDLETS: &[Cmdlet] = &[
    cmdlet("remove-item ri rm rmdir rd del erase", on_paths!("path#", "recurse stream="), file_cmdlets::remove),
    cmdlet("copy-item cpi cp copy", on_paths!("path# destination#", "recurse container passthru fromsession= tosession="), file_cmdlets::copy),
    cmdlet("move-item mi mv move", on_paths!("path# destination#", "passthru"), file_cmdlets::move_to),
    cmdlet("rename-item rni ren", "path# newname# literalpath|pspath|lp= force passthru credential=", file_cmdlets::rename),
    cmdlet("new-item ni", "path# name= itemtype|type= value|target= force credential=", file_cmdlets::create),
    cmdlet("mkdir md", "path# name= value= force credential=", file_cmdlets::create),
    cmdlet("new-temporaryfile", "", |interpreter, _| vec![dotnet::new_temp_file(interpreter)]),
    cmdlet("set-content sc", SET_CONTENT_PARAMETERS, file_cmdlets::write),
    cmdlet("add-content ac", SET_CONTENT_PARAMETERS, file_cmdlets::write),
    cmdlet("clear-content clc", on_paths!("path#", "stream="), file_cmdlets::clear),
    cmdlet("out-file", OUT_FILE_PARAMETERS, file_cmdlets::save),
    cmdlet("tee-object tee", OUT_FILE_PARAMETERS, file_cmdlets::save),
    cmdlet("export-csv epcsv export-clixml start-transcript", OUT_FILE_PARAMETERS, file_cmdlets::save),
    cmdlet("compress-archive", "path# destinationpath# literalpath|pspath= compressionlevel= update force passthru", file_cmdlets::compress),
    cmdlet("set-itemproperty sp new-itemproperty", ITEM_PROPERTY_PARAMETERS, file_cmdlets::change_property),
    cmdlet("remove-itemproperty rp clear-itemproperty clp", ITEM_PROPERTY_PARAMETERS, file_cmdlets::change_property),

    cmdlet(
        "get-childitem gci ls dir",
        "path# filter# literalpath|pspath|lp= include= exclude= recurse|s|r depth= force name attributes= followsymlink \
         directory|ad file|af hidden|ah readonly|ar system|as",
        items::list,
    ),
    cmdlet("get-item gi resolve-path rvpa convert-path cvpa", on_paths!("path#", "stream= relative"), items::get),
    cmdlet("test-path", on_paths!("path#", "pathtype|type= isvalid newerthan= olderthan="), items::test),
    cmdlet("get-content gc cat type", on_paths!("path#", "totalcount|first|head= tail|last= readcount= delimiter= encoding= raw wait"), items::read),
    cmdlet("select-string sls", "pattern# path# literalpath|pspath|lp= inputobject= context= encoding= include= exclude=", items::read),
    cmdlet("join-path", "path|pspath# childpath# additionalchildpath= resolve", items::join),
    cmdlet("split-path", "path# literalpath|pspath|lp= parent leaf leafbase extension qualifier noqualifier resolve isabsolute", items::split),
    cmdlet("get-location gl pwd", "", |interpreter, _| vec![variables::get(&mut interpreter.process(), "pwd")]),
    cmdlet("set-location sl cd chdir", "path# literalpath|pspath|lp= passthru", items::change_folder),
    cmdlet("push-location pushd", "path# literalpath|pspath|lp= passthru stackname=", items::change_folder),
    cmdlet("pop-location popd", "passthru stackname=", items::change_folder),

    cmdlet("foreach-object foreach %", "process|membername# begin= end= parallel= inputobject= argumentlist|args= throttlelimit=", pipeline_cmdlets::for_each),
    cmdlet("where-object where ?", "filterscript|property# value# inputobject= eq ne gt ge lt le like notlike match notmatch in notin contains notcontains not", pipeline_cmdlets::filter),
    cmdlet("select-object select", "property# expandproperty= excludeproperty= first= last= skip= skiplast= index= unique inputobject=", pipeline_cmdlets::select),
    cmdlet("sort-object sort", "property# descending unique top= bottom= inputobject=", pipeline_cmdlets::select),
    cmdlet("write-output write echo", "inputobject# noenumerate", pipeline_cmdlets::write),
    cmdlet("write-host out-null out-host oh write-verbose write-warning write-error write-debug write-information write-progress", "", pipeline_cmdlets::discard),
    cmdlet("start-sleep sleep", "seconds|s# milliseconds|ms= duration=", pipeline_cmdlets::discard),
    cmdlet("set-variable sv set new-variable nv", "name# value# scope= option= description=", pipeline_cmdlets::define),
    cmdlet("set-alias sal new-alias nal", "name# value# scope= option= description=", pipeline_cmdlets::define),
    cmdlet("new-object", "typename# argumentlist|args# comobject= property=", pipeline_cmdlets::new_object),

    cmdlet("invoke-expression iex", "command#", startup::invoke_expression),
    cmdlet(
        "invoke-command icm start-job sajb start-threadjob measure-command",
        "scriptblock|command|expression# argumentlist|args= computername|cn|hostname|session|vmname|containerid= filepath= name= credential=",
        startup::invoke_block,
    ),
    cmdlet(
        "start-process saps start",
        "filepath|path|pspath# argumentlist|args# workingdirectory= verb= windowstyle= credential= redirectstandardoutput|rso= \
         redirectstandarderror|rse= redirectstandardinput|rsi= environment= wait nonewwindow|nnw passthru",
        startup::start_process,
    ),
    cmdlet("import-module ipmo", "name#", startup::import_module),
    cmdlet("get-process gps ps", "name|processname# id|pid= inputobject=", startup::list_processes),
    cmdlet("get-nettcpconnection get-netudpendpoint get-ciminstance gcim get-wmiobject gwmi", "", startup::list_processes),
    cmdlet("stop-process spps kill", "id# name|processname= inputobject= force passthru", startup::stop_process),
    cmdlet("invoke-webrequest iwr curl wget", WEB_REQUEST_PARAMETERS, web::request),
    cmdlet("invoke-restmethod irm", WEB_REQUEST_PARAMETERS, web::request),
    cmdlet("invoke-sqlcmd", "query# inputfile= serverinstance= database= username= password= connectionstring=", web::query),
];

/// Returns the cmdlet with this lower-case name or alias. The name may include its module, as in
/// `microsoft.powershell.management\remove-item`.
pub fn find(name: &str) -> Option<&'static Cmdlet> {
    let name = name
        .strip_prefix("microsoft.powershell.")
        .and_then(|rest| rest.split_once('\\'))
        .map_or(name, |(_, name)| name);
    CMDLETS.iter().find(|cmdlet| one_of(name, cmdlet.names))
}

/// The verbs of cmdlets that change nothing.
const READING_VERBS: &str =
    "get test select measure compare group convertto convertfrom format resolve find read wait write";

/// The commands that change nothing although their names do not start with one of [`READING_VERBS`].
const OTHER_READERS: &str = "out-string import-csv import-clixml set-strictmode clear-host cls measure group ft fl fw gm gcm gsv \
    compare diff using";

/// The common verbs of cmdlets that may change something.
const OTHER_VERBS: &str = "add clear copy disable dismount enable export import initialize install invoke mount move new out \
    publish register remove rename reset restart set start stop uninstall unregister update";

/// Returns whether `name` has the form `Verb-Noun` with a known verb, which `docker-compose` does not.
pub fn is_cmdlet_name(name: &str) -> bool {
    let is_verb = |verb| one_of(verb, READING_VERBS) || one_of(verb, OTHER_VERBS);
    name.split_once('-').is_some_and(|(verb, noun)| is_verb(verb) && noun.chars().all(char::is_alphanumeric))
}

/// Returns whether a cmdlet that is not in the table changes nothing, judging by its name.
pub fn only_reads(name: &str) -> bool {
    let has_reading_verb = name.split_once('-').is_some_and(|(verb, _)| one_of(verb, READING_VERBS));
    let is_exception =
        one_of(name, "format-volume format-securebootuefi write-eventlog write-s3object read-s3object");
    (has_reading_verb && is_cmdlet_name(name) && !is_exception) || one_of(name, OTHER_READERS)
}

/// Returns whether a cmdlet only displays, filters or stores its input, so that the input cannot affect which files
/// change.
pub fn only_passes_on(name: &str) -> bool {
    only_reads(name)
        || one_of(name, "where-object where ? select sort sort-object sls out-null out-host out-file")
}
