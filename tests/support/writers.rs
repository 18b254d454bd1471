//! Writing the binary formats that the tests compare.

use std::io::{Cursor, Write};

use duckdb::arrow::array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

pub fn parquet(columns: Vec<(String, ArrayRef)>, properties: Option<WriterProperties>) -> Vec<u8> {
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, cells)| (name, cells, true))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// An OpenDocument workbook of one sheet. Each cell is the rest of its element after the name.
pub fn ods(rows: &[Vec<String>]) -> Vec<u8> {
    let row = |cells: &Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("<table:table-cell {cell}</table:table-cell>")).collect();
        format!("<table:table-row>{cells}</table:table-row>")
    };
    let content = format!(
        "<office:document-content><office:body><office:spreadsheet><table:table table:name=\"Sheet1\">{}</table:table>\
         </office:spreadsheet></office:body></office:document-content>",
        rows.iter().map(row).collect::<String>()
    );
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn ods_text(text: &str) -> String {
    format!("office:value-type=\"string\"><text:p>{}</text:p>", quick_xml::escape::escape(text))
}
