//! Pages that a PDF reader is apt to lose.

use lopdf::{Document, Object, Stream, dictionary};
use serde_json::json;

use crate::support::Sandbox;

/// A PDF with these pages. `/P` is a picture, `/F` a plain font, and `/C` a composite one in which the
/// glyphs from 30 on are `a` to `z`, so that 32 is no space.
fn pdf(pages: &[&str]) -> Vec<u8> {
    let mut pdf = Document::with_version("1.5");
    let cmap = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapType 2 def\n\
        1 begincodespacerange <0000> <FFFF> endcodespacerange\n\
        1 beginbfrange <001E> <0037> <0061> endbfrange\nendcmap end end";
    let unicode = pdf.add_object(Stream::new(dictionary! {}, cmap.into()));
    let glyphs = pdf.add_object(dictionary! {
        "Type" => "Font", "Subtype" => "CIDFontType0", "BaseFont" => "Serif",
        "CIDSystemInfo" => dictionary! {}, "W" => vec![30.into(), 55.into(), 800.into()],
    });
    let composite = pdf.add_object(dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "BaseFont" => "Serif", "Encoding" => "Identity-H",
        "DescendantFonts" => vec![glyphs.into()], "ToUnicode" => unicode,
    });
    let plain = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let picture = dictionary! { "Subtype" => "Image", "Width" => 1, "Height" => 1 };
    let resources = dictionary! {
        "Font" => dictionary! { "F" => pdf.add_object(plain), "C" => composite },
        "XObject" => dictionary! { "P" => pdf.add_object(Stream::new(picture, vec![0])) },
    };
    let tree = pdf.new_object_id();
    let page = |&content: &&str| {
        let content = pdf.add_object(Stream::new(dictionary! {}, content.into()));
        Object::from(pdf.add_object(dictionary! {
            "Type" => "Page", "Parent" => tree, "Contents" => content, "Resources" => resources.clone(),
            "MediaBox" => [0, 0, 595, 842].map(Object::from).to_vec(),
        }))
    };
    let kids: Vec<_> = pages.iter().map(page).collect();
    let count = kids.len() as u32;
    pdf.set_object(tree, dictionary! { "Type" => "Pages", "Count" => count, "Kids" => kids });
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn figures_tight_words_and_recognised_scans_are_read_and_bare_scans_are_named() {
    let scan = "q 595 0 0 842 0 0 cm /P Do Q";
    let rows = (10..45).map(|row| format!("0 -18 Td (21.{row} m3 1 250 310,00 387 500,00) Tj\n"));
    let figures = format!("BT /F 10 Tf 60 800 Td {} ET", rows.collect::<String>());
    let tight = "BT /C 10 Tf 60 700 Td [<0020001E001F> -250 <001F001E0021>] TJ ET";
    let recognised = format!("{scan} BT 3 Tr /F 10 Tf 60 700 Td (Granite on the site) Tj ET");
    let broken = "BT /F 10 Tf 60 700 Td (Stein- und Beton-) Tj 0 -12 Td (arbeiten) Tj ET";
    let outlines = "0 0 m 5 5 l f ".repeat(200);
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a.pdf", pdf(&[&figures, scan, scan, "", tight, &recognised, broken, &outlines]));
    sandbox.write("in/b.pdf", pdf(&[scan]));
    let files = sandbox.svep("ingest in --out kept --format json").exits(0).json();
    assert_eq!(files[0]["problem"], "pages with no text to read, as in a scan: 2-3, 8");
    assert!(files[1]["problem"].as_str().unwrap().contains("a scan with no text"));
    assert!(sandbox.read("kept/a.pdf/4-section.md").contains("Stein- und Betonarbeiten"));
    for (word, page) in [("21.10", 1), ("21.44", 1), ("bad", 5), ("granite", 6)] {
        let hits = sandbox.svep(&format!("search --bundle kept {word} --format json")).json();
        assert_eq!(hits[0]["source"], json!(format!("a.pdf#page={page}")), "{word}");
    }
}
