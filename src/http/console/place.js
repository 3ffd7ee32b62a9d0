// A view's state, which lives in the address.

/**
 * The address of a view.
 * @param {string} view
 * @param {Record<string, string> | URLSearchParams} [parameters]
 */
export function address(view, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return query ? `#${view}?${query}` : `#${view}`;
}

export class Place {
  /**
   * @param {string} view
   * @param {string} query
   * @param {AbortSignal} left after which the address is another view's
   */
  constructor(view, query, left) {
    this.view = view;
    this.parameters = new URLSearchParams(query);
    this.left = left;
  }

  /** @param {string} name */
  get(name) {
    return this.parameters.get(name) ?? "";
  }

  /**
   * Adds no step to the browser's history. An empty value is left out.
   * @param {Record<string, string | string[] | undefined>} changes
   */
  set(changes) {
    for (const [name, values] of Object.entries(changes)) {
      this.parameters.delete(name);
      for (const value of [values].flat()) if (value) this.parameters.append(name, value);
    }
    const now = address(this.view, this.parameters);
    if (!this.left.aborted && now !== location.hash) history.replaceState(null, "", now);
  }
}
