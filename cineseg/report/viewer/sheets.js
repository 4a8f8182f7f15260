// The report's images and labels, cut from the sprite sheets that it embeds.

const GREY_PER_LABEL = 32;

async function load(src) {
  const image = Object.assign(new Image(), { src });
  await image.decode();
  return image;
}

export async function sheetSource(sheets) {
  const { width, height, columns, frames } = sheets;
  const scratch = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  const [images, labels] = await Promise.all([sheets.images, sheets.labels].map((urls) => Promise.all(urls.map(load))));

  function tile(sheet, frame) {
    const at = frames.indexOf(frame);
    scratch.drawImage(sheet, -(at % columns) * width, -Math.floor(at / columns) * height);
    return Uint8Array.from(new Uint32Array(scratch.getImageData(0, 0, width, height).data.buffer)); // the red channel
  }

  return {
    ...sheets,
    window: [0, 255],
    grey: (slice, frame) => tile(images[slice], frame),
    labels(slice, frame) {
      const values = tile(labels[slice], frame).map((grey) => Math.round(grey / GREY_PER_LABEL));
      return { values, left: 0, top: 0, width, height };
    },
  };
}
