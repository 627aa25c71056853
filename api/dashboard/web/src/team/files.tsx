// Attachments and artifacts, on their way to the server and back.

import { Download } from 'lucide-react';
import { Refusal } from '../api/client';
import { graphql, type Named, type ResultOf } from '../api/graphql';
import { useToken } from '../api/token';
import { compact, visible } from '../ui/format';
import { toast } from '../ui/toast';

export const FileFields = graphql(`fragment FileFields on StoredFile { name bytes path }`);

type StoredFile = ResultOf<typeof FileFields>;

/** In base64 they must fit in one request. */
const MOST_ATTACHED = 5 * 1024 * 1024;

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(';base64,')[1] ?? '');
    reader.onerror = () => reject(new Refusal('INVALID_INPUT', `cannot read ${file.name}`, 'choose it again.'));
    reader.readAsDataURL(file);
  });
}

export async function attachmentsOf(files: File[]): Promise<Named<'AttachmentInput'>[]> {
  if (files.reduce((sum, { size }) => sum + size, 0) > MOST_ATTACHED) {
    throw new Refusal('INVALID_INPUT', 'the attachments are over 5 MiB together', 'say where the file lies instead.');
  }
  return Promise.all(files.map(async (file) => ({ name: file.name, base64: await base64Of(file) })));
}

/** A link cannot carry the token, so the page fetches the file and hands it over. */
async function save({ name, path }: StoredFile): Promise<void> {
  const headers = { authorization: `Bearer ${useToken.getState().token}` };
  const reply = await fetch(new URL(`.${path}`, document.baseURI), { headers });
  if (!reply.ok) throw new Refusal('NOT_FOUND', `cannot fetch ${name}`, 'check that its repository is still there.');
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement('a'), { href, download: name.split('/').at(-1) }).click();
  URL.revokeObjectURL(href);
}

export function Files({ files }: { files: StoredFile[] }) {
  return files.map((file) => (
    <button key={file.name} type="button" className="plain" onClick={() => void save(file).catch(toast)}>
      <Download /> {visible(file.name)} <small>{compact(file.bytes)} B</small>
    </button>
  ));
}
