// Text that is clipped, covered or too small, labels that read the same, and boxes that overflow.
() => {
  const faults = [], box = (node) => node.getBoundingClientRect(), width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const drawing of document.querySelectorAll("main svg")) {
    const frame = box(drawing.closest(".plot") ?? drawing), texts = [...drawing.querySelectorAll("text")];
    // Along and across each text's own direction, since some are turned.
    const covers = (one, other) => {
      const own = one.getBBox(), theirs = other.getBBox(), into = one.getCTM().inverse().multiply(other.getCTM());
      return [0, 0.25, 0.5, 0.75, 1].some((along) => [0.2, 0.8].some((across) => {
        const { x, y } = new DOMPoint(theirs.x + along * theirs.width, theirs.y + across * theirs.height).matrixTransform(into);
        return x > own.x && x < own.x + own.width && y > own.y && y < own.y + own.height;
      }));
    };
    for (const text of texts) {
      const { left, right, top, bottom } = box(text), { a, b } = text.getScreenCTM(), said = text.firstChild.data;
      if (left < frame.left - 1 || right > frame.right + 1 || top < frame.top - 1 || bottom > frame.bottom + 1) faults.push(`clipped: ${said}`);
      if (Math.hypot(a, b) * parseFloat(getComputedStyle(text).fontSize) < 11) faults.push(`tiny: ${said}`);
      if (texts.some((other) => other !== text && covers(text, other))) faults.push(`covered: ${said}`);
      const isTwin = (other) => other !== text && other.firstChild.data === said && other.getAttribute("text-anchor") === text.getAttribute("text-anchor");
      if (texts.some(isTwin)) faults.push(`repeated: ${said}`);
    }
  }
  for (const node of document.querySelectorAll(".card, .notice, .contrast > div, .tiles > div, .filters, .wide:has(> table), .band")) {
    if (!node.matches(".moves") && node.scrollWidth > node.clientWidth + 1) faults.push(`overflows: ${node.textContent.slice(0, 60)}`);
  }
  for (const cell of document.querySelectorAll("td")) {
    const range = new Range();
    range.selectNodeContents(cell);
    if (box(range).height > 100 && box(range).width < 120) faults.push(`squeezed: ${cell.textContent.slice(0, 60)}`);
  }
  return faults;
}
