// The view of anywidget. It holds the viewer's frame, and carries messages between that and the kernel.

/** @param {{model: any, el: HTMLElement}} context */
function render({ model, el }) {
  el.innerHTML = model.get("frame");
  const frame = /** @type {HTMLIFrameElement} */ (el.firstElementChild);
  const view = Math.random(); // one widget may be shown several times
  /** @param {MessageEvent} event */
  const ask = ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    model.send({ ...data.request, view }, undefined, data.rows ? [data.rows] : []);
  };
  /** @param {{id: number, view: number}} reply @param {DataView[]} buffers */
  const answer = (reply, [{ buffer, byteOffset, byteLength }]) => {
    if (reply.view !== view) return;
    const own = buffer.slice(byteOffset, byteOffset + byteLength);
    frame.contentWindow?.postMessage({ id: reply.id, buffer: own }, "*");
  };
  addEventListener("message", ask);
  model.on("msg:custom", answer);
  return () => {
    removeEventListener("message", ask);
    model.off("msg:custom", answer);
  };
}

export default { render };
