// The files that a transcript names: text, Markdown and images.

import { type ReactNode, use, useMemo } from 'react';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Moment } from '../api/viewer';
import { Dialog, openDialog } from '../ui/Dialog';
import { visible } from '../ui/format';
import { Output } from '../ui/Output';
import { type Files, FilesContext, Prose } from '../ui/Prose';
import { Empty, Loaded } from '../ui/states';

const Named = graphql(`
  query Named($id: ID!, $path: String!, $isImage: Boolean!, $isPast: Boolean!, $asOf: AsOf) {
    conversation(id: $id) @skip(if: $isPast) { ...Content }
    attempt(id: $id, asOf: $asOf) @include(if: $isPast) { conversation { ...Content } }
  }
  fragment Content on Conversation {
    file(path: $path) { path truncated text @skip(if: $isImage) base64 @include(if: $isImage) }
  }
`);

const IMAGES: Record<string, string> = {
  png: 'png',
  jpg: 'jpeg',
  jpeg: 'jpeg',
  gif: 'gif',
  webp: 'webp',
  svg: 'svg+xml',
};
const LONGEST_SHOWN = 200_000;

interface FileProps {
  /** A conversation, or the attempt that has it. */
  id: string;
  path: string;
}

function useFile({ id, path }: FileProps) {
  const position = use(Moment);
  const image = IMAGES[path.split('.').pop()?.toLowerCase() ?? ''];
  const read = useRead(Named, { id, path, isImage: !!image, isPast: !!position, asOf: position ? { position } : null });
  const file = (read.data?.conversation ?? read.data?.attempt?.conversation)?.file;
  // In an <img>, an SVG's scripts do not run.
  return { read, file, source: file?.base64 && !file.truncated && `data:image/${image};base64,${file.base64}` };
}

/** Makes the names of files inside it open them. Relative ones start at `folder`. */
export function FilesOf({ id, folder = '', children }: { id: string; folder?: string; children: ReactNode }) {
  const position = use(Moment);
  const files = useMemo((): Files => {
    const whole = (path: string) => (path.startsWith('/') ? path : folder + path);
    const show = (path: string) =>
      openDialog(
        <Moment value={position}>
          <Preview id={id} path={whole(path)} />
        </Moment>,
      );
    const link = (path: string, label: ReactNode) => (
      <button type="button" className="link" onClick={() => show(path)}>
        {label}
      </button>
    );
    return {
      link,
      image: (path, description) => link(path, <Thumbnail id={id} path={whole(path)} alt={description} />),
    };
  }, [id, folder, position]);
  return <FilesContext value={files}>{children}</FilesContext>;
}

function Thumbnail({ alt, ...props }: FileProps & { alt: string }) {
  const { source } = useFile(props);
  return source ? <img src={source} alt={alt} /> : alt;
}

function Preview(props: FileProps) {
  const { read, file, source } = useFile(props);
  const content = () => {
    if (!file) {
      return (
        <Empty title="There is no such file">
          It may be outside the agent's folder, or not be saved until its turn ends.
        </Empty>
      );
    }
    if (source) return <img src={source} alt={file.path} />;
    if (typeof file.text !== 'string') {
      return (
        <Empty title="This file cannot be shown">
          It is binary, or too large an image. Open it in the agent's folder.
        </Empty>
      );
    }
    const text = file.text.slice(0, LONGEST_SHOWN);
    return (
      <>
        {/\.(md|markdown)$/i.test(file.path) ? (
          <FilesOf id={props.id} folder={file.path.replace(/[^/]*$/, '')}>
            <Prose>{text}</Prose>
          </FilesOf>
        ) : (
          <Output label="Its text">{text}</Output>
        )}
        {(file.truncated || text !== file.text) && <p className="faint">Only the start of this file is shown.</p>}
      </>
    );
  };
  return (
    <Dialog title={visible(file?.path ?? props.path)} size="side">
      <div className="body preview" tabIndex={0}>
        <Loaded read={read} what="the file">
          {content}
        </Loaded>
      </div>
    </Dialog>
  );
}
