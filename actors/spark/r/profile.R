# R runs this before the script, in the place of the profile that spark-submit gives it.
# It leaves no name in the script's workspace. The files that it writes are read by r_script.py and findings.py.
local(envir = new.env(parent = baseenv()), {
  scratch <- Sys.getenv("PACELINE_SCRATCH")
  script <- Sys.getenv("PACELINE_R_SCRIPT")
  Sys.unsetenv("PACELINE_R_SCRIPT") # an R that the script starts is watched too, but ends nothing
  Sys.setenv(NOAWT = 1)
  sparkr_library <- Sys.getenv("SPARKR_PACKAGE_DIR")
  if (!sparkr_library %in% .libPaths()) .libPaths(c(sparkr_library, .libPaths()))

  original_file <- file
  code_files <- script[nzchar(script)]

  add_line <- function(name, line, mode = "ab") {
    connection <- original_file(file.path(scratch, name), mode)
    on.exit(close(connection))
    writeLines(line, connection, useBytes = TRUE)
  }

  # As JSON.
  quoted <- function(text) {
    text <- gsub("([\"\\\\])", "\\\\\\1", text, useBytes = TRUE)
    paste0("\"", gsub("\t", "\\\\t", gsub("\n", "\\\\n", text, useBytes = TRUE), useBytes = TRUE), "\"")
  }

  absolute <- function(paths) {
    paths <- path.expand(sub("^file://", "", paths, useBytes = TRUE))
    ifelse(grepl("^/", paths, useBytes = TRUE), paths, paste0(getwd(), "/", paths))
  }

  # Has one of R's own functions call `hook` first, with these expressions as its arguments.
  before <- function(name, hook, ...) {
    changed <- get(name, baseenv())
    body(changed) <- call("{", as.call(c(hook, eval(substitute(alist(...))))), body(changed))
    unlockBinding(name, baseenv())
    assign(name, changed, baseenv())
    lockBinding(name, baseenv())
  }

  note_code <- function(file) {
    path <- if (inherits(file, "file")) summary(file)$description else file
    if (is.character(path) && length(path) == 1 && file.access(path) == 0) {
      code_files <<- union(code_files, absolute(path))
      add_line("findings.jsonl", paste0("[\"module\", ", quoted(absolute(path)), "]"))
    }
  }

  sys.source(file.path(dirname(Sys.getenv("R_PROFILE_USER")), "writes.R"), environment())
  before("source", note_code, if (!missing(file)) file)
  # R loads packages with this one too.
  before("sys.source", function(file, caller) if (is_the_users(caller)) note_code(file), file, parent.frame())

  # Only an error that the script does not catch gets this far.
  note_error <- function(error) {
    call <- conditionCall(error)
    place <- if (is.null(call)) "" else paste0(" in ", deparse(call, nlines = 1))
    add_line("r-error", paste0("Error", place, ": ", conditionMessage(error)), "wb")
  }

  # A view may rest on files in tempdir(), which R removes next. By now it has closed SparkR's connection.
  hold_ports <- function(unused) {
    if (!isNamespaceLoaded("SparkR") || !exists(".sparkRsession", SparkR:::.sparkREnv)) return()
    SparkR:::connectBackend("localhost", port, patience, secret)
    SparkR:::callJStatic("SparkRHandler", "finish")
  }

  port <- Sys.getenv("EXISTING_SPARKR_BACKEND_PORT")
  patience <- as.numeric(Sys.getenv("SPARKR_BACKEND_CONNECTION_TIMEOUT"))
  secret <- Sys.getenv("SPARKR_BACKEND_AUTH_SECRET")
  if (nzchar(script)) reg.finalizer(environment(), hold_ports, onexit = TRUE)
  if (nzchar(script) && getRversion() >= "4.0") globalCallingHandlers(error = note_error)
  invisible()
})
