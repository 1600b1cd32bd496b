// The page's data: a list of packs, each deflated JSON in base64. The last is the contents.

const packs = JSON.parse(byId("packs").textContent);

async function unpack(number) {
  const bytes = Uint8Array.from(atob(packs.at(number)), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}
