// What a call does, in plain words. Those of a site's own tools are made from the tool's name.
import { t } from "../core/translate.js";

const LONGEST_SUBJECT = 200;

/** For each of the starter's tools and of Ferry's own: its label, and the argument that says on what. */
function known() {
  const [read, list] = [[t("Read a file"), "path"], [t("List files"), "path"]];
  return {
    calculate: [t("Calculate"), "expression"],
    working_days: [t("Count working days")],
    date_after: [t("Work out a date")],
    days_between: [t("Count days")],
    time_in_zone: [t("Convert a time"), "when"],
    find_tools: [t("Look for a tool"), "query"],
    use_skill: [t("Choose a skill"), "name"],
    search_history: [t("Look back in this conversation"), "query"],
    remember: [t("Change your memory")],
    add_schedule: [t("Make a schedule"), "text"],
    list_schedules: [t("List your schedules")],
    remove_schedule: [t("Remove a schedule")],
    "skill_sales-analysis__analyze": [t("Analyse sales"), "file"],
    mcp_time__get_current_time: [t("Look up the time"), "timezone"],
    mcp_time__convert_time: [t("Convert a time"), "time"],
    mcp_files__read_file: read,
    mcp_files__read_text_file: read,
    mcp_files__read_media_file: read,
    mcp_files__read_multiple_files: [t("Read several files")],
    mcp_files__write_file: [t("Write a file"), "path"],
    mcp_files__edit_file: [t("Change a file"), "path"],
    mcp_files__create_directory: [t("Create a folder"), "path"],
    mcp_files__list_directory: list,
    mcp_files__list_directory_with_sizes: list,
    mcp_files__directory_tree: list,
    mcp_files__list_allowed_directories: [t("List the folders")],
    mcp_files__move_file: [t("Move a file"), "source"],
    mcp_files__search_files: [t("Look for files"), "pattern"],
    mcp_files__get_file_info: [t("Look up a file’s size and date"), "path"],
    mcp_documents__search: [t("Search the documents"), "query"],
    mcp_documents__read: [t("Read a document"), "file"],
    mcp_documents__query: [t("Query a table"), "file"],
    mcp_documents__view: [t("Look at a page"), "file"],
    mcp_office__create: [t("Make a document"), "save_as"],
    mcp_office__chart: [t("Draw a chart"), "save_as"],
    mcp_code__python: [t("Run Python code")],
    mcp_shell__run: [t("Run a command"), "command"],
    mcp_browser__browser_navigate: [t("Open a web page"), "url"],
    mcp_browser__browser_navigate_back: [t("Go back a page")],
    mcp_browser__browser_snapshot: [t("Read the web page")],
    mcp_browser__browser_find: [t("Search the web page"), "text"],
    mcp_browser__browser_take_screenshot: [t("Take a screenshot")],
    mcp_browser__browser_click: [t("Click"), "element"],
    mcp_browser__browser_type: [t("Type"), "element"],
    mcp_browser__browser_select_option: [t("Choose an option"), "element"],
    mcp_browser__browser_fill_form: [t("Fill in a form")],
    mcp_browser__browser_file_upload: [t("Send files to the site")],
    mcp_browser__browser_sign_in: [t("Sign in to the site")],
    mcp_browser__browser_wait_for: [t("Wait for the page")],
  };
}

export const isKnown = (tool) => Array.isArray(known()[tool]) || /^(mcp_browser__|skill_.*__read_file$)/.test(tool);

export function labelOf(tool) {
  if (Array.isArray(known()[tool])) return known()[tool][0];
  const [, layer, owner, action = tool] = /^(mcp|skill)_(.+?)__(.+)$/.exec(tool) ?? [];
  if (owner === "browser") return t("Use the browser");
  if (layer === "skill") return action === "read_file" ? t("Read a file of the skill {owner}", { owner }) : t("Run the skill {owner}", { owner });
  const words = action.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_-]+/g, " ").trim().toLowerCase();
  return owner ? t("Use {owner}: {words}", { owner, words }) : t("Use {words}", { words });
}

/** What the call acts on, or "". */
export function subjectOf({ tool, arguments: values }) {
  const subject = values[known()[tool]?.[1]];
  return typeof subject === "string" ? subject.replace(/^\/workspace\/(?=.)/, "").slice(0, LONGEST_SUBJECT) : "";
}
