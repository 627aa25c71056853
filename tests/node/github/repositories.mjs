// The repository itself, and who may do what in it. Of its settings, only the name can be changed.

import { invalid, notFound, ok, refuse, requireWrite } from "./replies.mjs";
import { permissionsJson, repositoryJson, userJson } from "./shapes.mjs";
import { ROLES, sameName, site } from "./state.mjs";

const show = ({ repository, login }) => ok({ ...repositoryJson(repository), permissions: permissionsJson(login) });

function rename(repository, name) {
  if (!/^[\w.-]{1,100}$/.test(name)) invalid("Repository", "name");
  if (site.repositories.some((other) => other !== repository && sameName(other.name, name))) {
    invalid("Repository", "name", "custom", "name already exists on this account");
  }
  repository.formerNames.push(repository.name);
  repository.name = name;
}

export const repositories = {
  "repos/get": show,

  "repos/update"(call) {
    if (ROLES.get(call.login) !== "admin") refuse(403, "Must have admin rights to Repository.");
    if (call.body.name !== undefined) rename(call.repository, call.body.name);
    return show(call);
  },

  "repos/get-collaborator-permission-level"({ login, params }) {
    requireWrite(login);
    const username = params.username.toLowerCase();
    const role = ROLES.get(username) ?? notFound();
    const user = { ...userJson(username), role_name: role, permissions: permissionsJson(username) };
    return ok({ permission: role, role_name: role, user });
  },
};
