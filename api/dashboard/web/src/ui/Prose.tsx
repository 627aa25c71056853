// Markdown from agents, people and forges. HTML in it stays text, and nothing in it is fetched from elsewhere.

import { Children, createContext, memo, type ReactNode, use } from 'react';
import Markdown, { type Components } from 'react-markdown';
import gfm from 'remark-gfm';
import { visible } from './format';
import { Outward } from './Panel';

/** Given where text may name files that can be shown. */
export interface Files {
  link: (path: string, label: ReactNode) => ReactNode;
  image: (path: string, description: string) => ReactNode;
}

export const FilesContext = createContext<Files | null>(null);

const WORD = /([\p{L}\p{N}_@:/.-]*[\p{L}\p{N}])/u;
const LONGEST_PATH = 400;
const EXTENSIONS = `md txt json ya?ml toml csv log html css svg png jpe?g gif webp [cm]?[jt]sx? rs py go rb java kt swift
  c h cc cpp cs php sh sql graphql xml`;
const PATH = new RegExp(`^([^:]*[^:/.]\\.(?:${EXTENSIONS.replace(/\s+/g, '|')}))(?::\\d+){0,2}$`, 'i');

/** Text in which each name of a file opens it. */
export function WithFiles({ children }: { children: ReactNode }) {
  const files = use(FilesContext);
  if (!files) return children;
  return Children.map(children, (child) => {
    if (typeof child !== 'string' || !child.includes('.')) return child;
    const pieces: ReactNode[] = [];
    let plain = '';
    // A line of unbroken text is cut up, since the search for a word is slow on one.
    for (const word of child.split(/(\s+)/).flatMap((run) => (run.length > LONGEST_PATH ? run : run.split(WORD)))) {
      const path = word.length <= LONGEST_PATH && PATH.exec(word)?.[1];
      if (path) pieces.push(plain, <span key={pieces.length}>{files.link(path, word)}</span>);
      plain = path ? '' : plain + word;
    }
    return [...pieces, plain];
  });
}

function ownPath(url: string | undefined): string | undefined {
  if (!url || /^([a-z][a-z\d+.-]*:|#|\/\/)/i.test(url)) return undefined;
  const path = url.replace(/[#?].*/, '');
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function Anchor({ href, children }: { href?: string; children?: ReactNode }) {
  const [files, path] = [use(FilesContext), ownPath(href)];
  const label = <FilesContext value={null}>{children}</FilesContext>;
  return files && path ? files.link(path, label) : <Outward href={href}>{label}</Outward>;
}

function Picture({ src, alt }: { src?: string; alt?: string }) {
  const [files, path] = [use(FilesContext), ownPath(src)];
  return files && path ? files.image(path, alt || path) : <Outward href={src}>{alt || src}</Outward>;
}

const Heading = ({ children }: { children?: ReactNode }) => <p className="heading">{children}</p>;

const COMPONENTS: Components = {
  a: Anchor,
  img: Picture,
  // A message's headings are not the page's.
  ...Object.fromEntries(['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((tag) => [tag, Heading])),
  p: ({ children }) => (
    <p>
      <WithFiles>{children}</WithFiles>
    </p>
  ),
  li: ({ children }) => (
    <li>
      <WithFiles>{children}</WithFiles>
    </li>
  ),
  code: ({ children }) => (
    <code>
      <WithFiles>{children}</WithFiles>
    </code>
  ),
  pre: ({ children }) => (
    <pre>
      <FilesContext value={null}>{children}</FilesContext>
    </pre>
  ),
  input: ({ checked }) => (checked ? '☑' : '☐'),
};

interface Parsed {
  value?: string;
  alt?: string | null;
  children?: Parsed[];
}

/** An entity such as `&#x202e;` becomes its character only when it is parsed. */
function markUnseen(node: Parsed): void {
  node.value &&= visible(node.value);
  node.alt &&= visible(node.alt);
  node.children?.forEach(markUnseen);
}

/** Past this, parsing would hold the page up. */
const LONGEST_PROSE = 70_000;

export const Prose = memo(function Prose({ children }: { children: string }) {
  if (children.length > LONGEST_PROSE) return <pre>{visible(children)}</pre>;
  return (
    <div className="prose">
      <Markdown remarkPlugins={[gfm, () => markUnseen]} components={COMPONENTS}>
        {visible(children)}
      </Markdown>
    </div>
  );
});
