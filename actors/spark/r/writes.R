# Notes what R itself does at a staging path that would have gone otherwise with the old output there.
# profile.R runs this. The notes are described in paceline/store/outputs/write_notes.py.

marks <- strsplit(Sys.getenv("PACELINE_R_STAGING"), "\n", fixed = TRUE)[[1]]
sample_mark <- "/.paceline-sample-" # as in paceline/store/sampling/folders.py
removals <- c("unlink", "file.remove")
# What may depend on whether an output is there, with no effect on what the script leaves in it.
harmless <- c(removals, "dir.create", "stop", "warning", "message", "print", "invisible", "{", "(")

staged <- function(paths) {
  if (!is.character(paths) || !length(marks)) return(character())
  paths <- absolute(paths[!is.na(paths) & nzchar(paths)])
  paths[Reduce(`|`, lapply(marks, grepl, paths, fixed = TRUE, useBytes = TRUE))]
}

absent <- function(paths) paths[file.access(paths) != 0]

note <- function(op, paths) {
  if (length(paths)) add_line("writes.jsonl", paste0("{\"op\": \"", op, "\", \"path\": ", quoted(paths), "}"))
}

# Without its link the sample has changed, which fails the attempt even if the script catches the error.
refuse_sample <- function(path) {
  if (grepl(sample_mark, absolute(path), fixed = TRUE, useBytes = TRUE) && isTRUE(Sys.readlink(path) != "")) {
    unlink(path)
    stop(path, " is part of a sample, and cannot be changed.", call. = FALSE)
  }
}

opening <- function(path, mode) {
  if (!is.character(path) || length(path) != 1 || !is.character(mode) || length(mode) != 1) return()
  if (grepl("[wa+]", mode)) refuse_sample(path)
  op <- if (grepl("^a", mode)) "append" else if (grepl("^r.*[+]", mode)) "update" else if (grepl("^r", mode)) "read"
  if (!is.null(op)) note(op, absent(staged(path)))
}

name_of <- function(call) if (is.call(call)) sub("^base::", "", deparse(call[[1]], nlines = 1)) else ""

parts_of <- function(code) Filter(is.call, as.list(code))

# The call itself, and all those inside it.
calls_in <- function(code) c(if (is.call(code)) list(code), unlist(lapply(parts_of(code), calls_in)))

statements_of <- function(code) {
  if (name_of(code) %in% c("{", "(", "invisible")) unlist(lapply(parts_of(code), statements_of)) else list(code)
}

is_harmless <- function(statement) {
  name_of(statement) %in% harmless || (name_of(statement) == "cat" && !"file" %in% names(statement))
}

# What the script would have done had `probe` found its path: "replace", "read", or "" for nothing.
meaning_of <- function(probe) {
  attributes(probe) <- NULL
  calls <- unlist(lapply(code_files, function(file) calls_in(parse(file, keep.source = FALSE))))
  is_probe <- function(code) identical(code, probe)
  tests <- function(code) name_of(code) == "if" && (is_probe(code[[2]]) || identical(code[[2]], call("!", probe)))
  choices <- Filter(tests, calls)
  branches <- unlist(lapply(choices, function(choice) lapply(as.list(choice)[-(1:2)], statements_of)))
  is_understood <- length(choices) > 0 && length(choices) == length(Filter(is_probe, calls))
  if (!is_understood || !all(vapply(branches, is_harmless, NA))) return("read")
  removes <- function(code) name_of(code) %in% removals && identical(code[[2]], probe[[2]])
  if (length(Filter(removes, branches))) "replace" else ""
}

is_the_users <- function(frame) !isNamespace(topenv(frame))

probing <- function(paths, probe, caller) {
  paths <- absent(staged(paths))
  if (!length(paths)) return()
  if (is_the_users(caller)) {
    op <- tryCatch(meaning_of(probe), error = function(unreadable) "read")
    if (nzchar(op)) note(op, paths)
  } else if (isTRUE(get0("append", caller, inherits = FALSE))) {
    note("append", paths) # as data.table's fwrite looks, before it writes in native code
  }
}

listing <- function(patterns, caller) {
  patterns <- staged(patterns)
  if (!length(patterns) || !is_the_users(caller)) return()
  is_cleared <- any(vapply(sys.calls(), name_of, "") %in% removals)
  note(if (is_cleared) "replace" else "read", Filter(function(each) !length(original_glob(each)), patterns))
}

replacing <- function(paths) note("replace", staged(paths))

original_glob <- Sys.glob
for (name in c("file", "gzfile", "bzfile", "xzfile")) before(name, opening, description, open)
before("open.connection", opening, summary(con)$description, open)
if (length(marks)) {
  before("file.append", function(paths) note("append", absent(staged(paths))), file1)
  before("load", opening, file, "r")
  for (name in c("file.exists", "file.info", "file.size", "file.mtime")) {
    before(name, probing, c(...), sys.call(), parent.frame())
  }
  before("dir.exists", probing, paths, sys.call(), parent.frame())
  for (name in c("list.files", "dir", "list.dirs")) before(name, listing, file.path(path, "*"), parent.frame())
  before("Sys.glob", listing, paths, parent.frame())
  before("unlink", replacing, x)
  before("file.remove", replacing, c(...))
  before("file.rename", replacing, to)
}
