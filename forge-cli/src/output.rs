//! Where a report goes, and in which format.

use std::{
    env,
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use forge_harness_core::Format;
use forge_harness_store::{
    escape,
    report::Report,
    view::{
        github,
        html::{self, Transcripts},
        junit, markdown, terminal,
    },
};
use serde::Serialize;

use crate::exit;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The format [default: by the file's extension, or else text]
    #[arg(long, short)]
    format: Option<ReportFormat>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Open the HTML page in the browser
    #[arg(long, conflicts_with = "format")]
    open: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    /// As the suite prints it
    Text,
    /// For a pull request's comment (.md)
    Markdown,
    /// One self-contained page (.html)
    Html,
    /// JUnit XML (.xml)
    Junit,
    /// As report.json (.json)
    Json,
    /// Annotations, as workflow commands of GitHub Actions
    Github,
}

impl OutputArgs {
    /// Prints, writes or opens `report`. `page` is its HTML file, if one exists already.
    pub fn deliver(self, report: &Report, from: Transcripts, page: Option<PathBuf>) -> Result<()> {
        let format = self.format()?;
        if report.compared.is_some() && matches!(format, ReportFormat::Junit | ReportFormat::Github)
        {
            bail!("a comparison has no verdict to give CI; choose text, markdown, html or json");
        }
        let render = |out: &mut dyn Write, color| format.write(report, from, out, color);
        let path = match (self.output, page) {
            (None, _) if !self.open => {
                let color = io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none();
                return Ok(exit::print(|out| render(out, color))?);
            }
            (None, Some(page)) => return open(&page),
            (None, None) => tempfile::Builder::new().suffix(".html").tempfile()?.keep()?.1,
            (Some(path), _) => path,
        };
        let write = || {
            fs::create_dir_all(path.with_file_name(""))?;
            let mut file = BufWriter::new(File::create(&path)?);
            render(&mut file, false)?;
            file.flush()
        };
        write().with_context(|| format!("can't write {}", path.display()))?;
        if self.open { open(&path) } else { Ok(()) }
    }

    fn format(&self) -> Result<ReportFormat> {
        let extension = self.output.as_deref().and_then(Path::extension).unwrap_or_default();
        Ok(match (self.format, &*extension.to_string_lossy().to_lowercase()) {
            (Some(format), _) => format,
            _ if self.open => ReportFormat::Html,
            (_, "" | "txt") => ReportFormat::Text,
            (_, "md") => ReportFormat::Markdown,
            (_, "html" | "htm") => ReportFormat::Html,
            (_, "xml") => ReportFormat::Junit,
            (_, "json") => ReportFormat::Json,
            (_, other) => bail!("no format goes with `.{other}`; name one with --format"),
        })
    }
}

impl ReportFormat {
    fn write(
        self,
        report: &Report,
        from: Transcripts,
        out: &mut dyn Write,
        color: bool,
    ) -> io::Result<()> {
        match self {
            Self::Text => out.write_all(terminal::render(report, color).as_bytes()),
            Self::Markdown => out.write_all(markdown::render(report).as_bytes()),
            Self::Html => html::write(report, from, out),
            Self::Junit => junit::write(report, out),
            Self::Json => writeln!(out, "{}", escape::json(&serde_json::to_string(report)?)),
            Self::Github => out.write_all(github::annotations(report).as_bytes()),
        }
    }
}

/// What `--json` prints.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct JsonOutput<T> {
        format: Format<1>,
        #[serde(flatten)]
        value: T,
    }
    Ok(escape::json(&serde_json::to_string(&JsonOutput { format: Format, value })?))
}

fn open(page: &Path) -> Result<()> {
    exit::print(|out| writeln!(out, "{}", escape::line(&page.to_string_lossy())))?;
    open::that(page).with_context(|| format!("can't start a browser for {}", page.display()))
}
