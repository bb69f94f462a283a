// All that a page shows is decided by its address: #/PAGE/SUBJECT?FILTER=VALUE&...

/** These stay as they are from one page to the next. */
const lasting = ["since", "until", "service", "tenant", "live"];

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function route() {
  const [, page = "", subject = "", query] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, subject: decoded(subject), filters: new URLSearchParams(query) };
}

/** @param {string} name */
export const filter = (name) => route().filters.get(name) ?? "";

/** @param {string[]} names */
export const filters = (...names) => Object.fromEntries(names.map((name) => [name, filter(name)]));

/** @param {Filters} values */
export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query && `?${query}`;
}

/**
 * @param {string} page
 * @param {Filters} [values]
 */
export function linkTo(page, subject = "", values = {}) {
  const path = subject ? `${page}/${encodeURIComponent(subject)}` : page;
  return `#/${path}${queryOf({ ...filters(...lasting), ...values })}`;
}

/** This page, with some filters changed. @param {Filters} changes */
export function linkWith(changes) {
  const { page, subject, filters } = route();
  return linkTo(page, subject, { ...Object.fromEntries(filters), ...changes });
}

/** @param {Filters} changes */
export const change = (changes) => location.assign(linkWith(changes));

/** The same for each key that is typed, which should not fill the history. @param {Filters} changes */
export const amend = (changes) => location.replace(linkWith(changes));
